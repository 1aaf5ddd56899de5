resource "terraform_data" "u" {
  for_each         = toset(["ann"])
  triggers_replace = { size = 1 }
}
