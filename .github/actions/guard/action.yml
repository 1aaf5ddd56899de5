name: tfrekey guard
description: Rejects a Terraform plan that destroys or recreates what has only moved, and prints the fix.
inputs:
  plans:
    description: Files with the output of `terraform show -json PLANFILE`, one path or glob a line.
    default: plan.json
  allow:
    description: Findings to let through, one `[KIND:]PATTERN` a line.
  max-destroy:
    description: Reject a plan with more real removals than this, even allowed ones.
  config:
    description: Read settings from this file instead of .tfrekey.toml.
  working-directory:
    description: Where the paths start.
    default: .
  releases:
    description: The URL that has a folder `vVERSION` of archives. By default, the releases of this action's repository.
  sha256:
    description: The archive's checksum. By default, the one that is published beside it.
  install:
    description: With `false`, nothing is downloaded, and the tfrekey on PATH is run.
    default: "true"
runs:
  using: composite
  steps:
    # Inputs are passed as variables, so that none is ever read as shell code.
    - run: bash "$GITHUB_ACTION_PATH/run"
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GUARD_PLANS: ${{ inputs.plans }}
        GUARD_ALLOW: ${{ inputs.allow }}
        GUARD_MAX_DESTROY: ${{ inputs.max-destroy }}
        GUARD_CONFIG: ${{ inputs.config }}
        GUARD_RELEASES: ${{ inputs.releases }}
        GUARD_SHA256: ${{ inputs.sha256 }}
        GUARD_INSTALL: ${{ inputs.install }}
        GUARD_REPOSITORY: ${{ github.action_repository || github.repository }}
