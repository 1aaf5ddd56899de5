resource "terraform_data" "u" {
  for_each         = toset(["dee"])
  triggers_replace = { size = 2 }
}
