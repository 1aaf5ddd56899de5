locals {
  members = ["ann", "bob"]
}

resource "terraform_data" "u" {
  for_each         = toset(local.members)
  input            = each.key
  triggers_replace = "v2"
}
