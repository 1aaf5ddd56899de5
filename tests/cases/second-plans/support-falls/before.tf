locals {
  members = [{ name = "ann", v = 10 }, { name = "bob", v = 20 }]
}

resource "terraform_data" "u" {
  count            = length(local.members)
  input            = { size = local.members[count.index].v }
  triggers_replace = "v1"
}

resource "terraform_data" "k" {
  count = length(local.members)
  input = terraform_data.u[count.index].id
}
