locals {
  members = [{ name = "ann", v = 10 }, { name = "bob", v = 20 }]
}

resource "terraform_data" "u" {
  for_each         = { for m in local.members : m.name => m }
  input            = { size = each.value.v }
  triggers_replace = "v2"
}

resource "terraform_data" "k" {
  for_each = { for m in local.members : m.name => m }
  input    = terraform_data.u[each.key].id
}
