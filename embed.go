// Package sluice holds the two files that describe the stack, so that the
// embedded stack is built from the same bytes that SAM deploys.
package sluice

import "embed"

// Files holds template.yaml and the state machine's definition, under the
// paths that they have in the repository.
//
//go:embed template.yaml statemachine/sluice.asl.json
var Files embed.FS
