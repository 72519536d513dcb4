//go:build !linux

package harness

import (
	"os/exec"
	"testing"
)

// DieWithParent needs Linux.
func DieWithParent(*exec.Cmd) {}

// Children skips the test.
func Children(tb testing.TB, _ int) map[int][]string {
	tb.Skip("this test finds processes through /proc, which only Linux has")
	return nil
}

// Alive is never reached, since ids come from Children.
func Alive(int) bool { return false }

func stopped(int) bool { return true }
