variable "nodes" {
  type    = list(string)
  default = ["web-3", "web-1", "web-10", "web-2"]
}

# Stands for bigip_ltm_node.
resource "terraform_data" "node" {
  count = length(var.nodes)
  input = "/Common/${var.nodes[count.index]}"
}

module "shop" {
  source  = "./modules/pool"
  members = formatlist("%s:8080", terraform_data.node[*].input)
}

output "primary" {
  value = module.shop.primary
}
