variable "x" { default = [{ a = 1 }] }

# Valid code that is hard on a parser. Each local value refers to var.x exactly once.
locals {
  value_over_two_lines = { for k in ["a"] : k => k == "b" ? 1 :
    length(var.x)
  }
  key_over_two_lines = { for k in ["a"] : k == "b" ?
    k : "c" => var.x...
    if k != ""
  }
  exponent = 1e3 + 2E-1 * length(var.x)
  computed_key_after_a_name = [for k in ["a"] : {
    n   = k
    (k) = var.x
  }]
  negative_key_after_a_list = {
    a = [1]
    -1 = var.x
  }
  keywords_as_keys = { a = 1, for = 2, if = 3, in = 4, true : var.x }
  spaced_splat     = var.x[ * ].a
  commented_splat  = var.x. /* all */ *.a
  legacy_index     = var.x.0.a
  steps_on_lines = (var
    .x
    [0]
  )
  signs_in_a_string = "$$${var.x} 100% $ # // /* \"${length(var.x)}\\"
  lines_in_a_string = "a${
    # A comment may stand here.
    length(var.x)
  }"
  directives = "%{~ for i, v in var.x ~} %{if i > 0}, %{else}${v.a}%{endif}%{~ endfor ~}"
  heredoc = <<-É
    " \ var.x $${var.x} ÉÉ
    É and more
    ${length(var.x)}
    É
  heredoc_in_a_list = [<<E
E
  , var.x]
  expanded_call = merge(var.x...)
  näme-with·a_dot = -length(var.x)
}
