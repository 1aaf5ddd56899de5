resource "a" "web" {
  count = length(
    var.names # most urgent first
  )
  name  = "${element(var.names, count.index)}-é\u00fc" # stays
  rank  = 100 + 10 * count.index + 1
  zone  = element(var.zones, count.index)
  note  = "var.names[count.index] $${count.index}"
  loop  = [for count in var.other : count.index]
  text  = <<-EOT
	%{for name in var.names~}
	  ${name == var.names[count.index]}
	%{endfor~}
  EOT

  dynamic "rule" {
    for_each = var.rules[var.names[count.index]]
    iterator = each
    content {
      port = "${each.value}/${var.names[count.index]}"
    }
  }
}

resource "a" "record" {
  count = var.dns ? length(a.web[*].id) : 0 # only with DNS
  own   = [a.web[count.index].id, element(a.web.*.id, count.index), a.web.*.id[count.index], (a.web[*].id)[count.index]]
  next  = element(a.web, count.index + 1).id
  ports = element(a.web[*].rule[*].port, count.index)[0]

  lifecycle {
    replace_triggered_by = [a.web[count.index].id, a.web]
  }
}

resource "a" "token" {
  count = length(a.web)
}

resource "a" "alarm" {
  count = var.dns ? length(a.token) : 0
}

resource "a" "worker" {
  count      = 5
  subnet     = element(a.web[*].id, count.index)
  depends_on = [a.web[1], a.web[9], a.record]
}

output "all" {
  value = {
    of_the_list    = a.web.*.tags[1]
    of_each_member = a.web[*].tags[name]
    first          = try(a.web[0].id, resource.a.web.1.id)
    dealt          = element(a.web[*].id, 7)
    hidden         = [for a in var.other : a.web]
    (a.web[0].id)  = length(a.record[*].id)
  }
}

output "measured" {
  value = {
    last  = a.web[length(a.web) - 1]
    whole = [a.web, { for i, web in a.web : web.id => i }]
  }
}

moved {
  from = a.old
  to   = a.web[0]
}
