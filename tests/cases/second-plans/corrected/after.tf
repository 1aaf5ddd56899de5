locals {
  members = ["ann", "bob"]
  peers   = { ann = "bob", bob = "ann" }
  ids     = { for n, p in local.peers : n => terraform_data.u[p].id }
}

resource "terraform_data" "u" {
  for_each         = toset(local.members)
  triggers_replace = each.key
}

resource "terraform_data" "k" {
  for_each         = toset(local.members)
  triggers_replace = local.ids[each.key]
}
