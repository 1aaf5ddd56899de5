locals {
  members = ["ann", "cy"]
}

resource "terraform_data" "u" {
  for_each         = toset(local.members)
  triggers_replace = each.key
}

resource "terraform_data" "k" {
  for_each         = toset(local.members)
  triggers_replace = terraform_data.u[each.key].id
}
