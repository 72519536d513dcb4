//go:build !unix

package lambdahost

import (
	"errors"
	"os/exec"
)

// group exists so that the commands which reach a deployed stack build everywhere.
type group struct{}

func newGroup() (*group, error) {
	return nil, errors.New("the embedded stack needs Linux or macOS; on Windows, run it under WSL")
}

func (*group) add(*exec.Cmd) {}
func (*group) close()        {}
