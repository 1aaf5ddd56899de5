locals {
  members = ["ann", "bob"]
  peers   = { ann = 1, bob = 0 }
  ids     = { for n, p in local.peers : n => terraform_data.u[p].id }
}

resource "terraform_data" "u" {
  count            = length(local.members)
  triggers_replace = local.members[count.index]
}

resource "terraform_data" "k" {
  count            = length(local.members)
  triggers_replace = local.ids[local.members[count.index]]
}
