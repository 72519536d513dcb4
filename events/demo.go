// Package events holds sample events, jobs and input. It embeds the two that
// `sluice demo` needs, so that the program runs outside a checkout.
package events

import _ "embed"

// DemoJob is the job of `sluice demo`.
//
//go:embed demo-job.yaml
var DemoJob []byte

// DemoInput is its input: made-up payouts in two currencies.
//
//go:embed demo-payouts.csv
var DemoInput []byte
