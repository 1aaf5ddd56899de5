locals {
  servers = ["oslo", "bern", "riga"]
  ips     = ["10.0.0.21", "10.0.0.14", "10.0.0.37"]
}

# Stands for a server, which a new name or address replaces.
resource "terraform_data" "server" {
  count = length(local.servers)
  triggers_replace = {
    name = local.servers[count.index]
    ip   = local.ips[count.index]
  }
}
