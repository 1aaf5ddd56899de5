variable "members" {
  type = list(string)
}

# Stands for bigip_ltm_pool_attachment. It logs when it leaves the pool.
resource "terraform_data" "member" {
  count            = length(var.members)
  triggers_replace = var.members[count.index]

  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy ${self.triggers_replace} >> log"
  }
}

output "primary" {
  value = terraform_data.member[0].triggers_replace
}
