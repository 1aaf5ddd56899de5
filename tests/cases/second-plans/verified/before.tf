locals {
  members = ["ann", "bob", "cy"]
}

resource "terraform_data" "u" {
  count            = length(local.members)
  triggers_replace = local.members[count.index]
}

resource "terraform_data" "k" {
  count            = length(local.members)
  triggers_replace = terraform_data.u[count.index].id
}
