resource "terraform_data" "u" {
  for_each         = toset(["ann-lee"])
  triggers_replace = { size = 2 }
}
