// Package e2e runs the built program against embedded stacks, and judges what
// was delivered from the sink's side.
package e2e

import (
	"testing"

	"github.com/sluice/sluice/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
