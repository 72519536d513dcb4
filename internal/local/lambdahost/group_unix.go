//go:build unix

package lambdahost

import (
	"fmt"
	"io"
	"os/exec"
	"syscall"
)

// group is a process group that cannot outlive this process.
//
// Its leader is a shell that reads a pipe which only this process can write.
// However this process ends, the pipe closes and the shell kills the group,
// stopped members included. That works on macOS too, and unlike Pdeathsig does
// not depend on which thread started a child. A terminal's Ctrl-C does not
// reach the group, so the parent decides how to stop.
type group struct {
	leader   *exec.Cmd
	lifeline io.Closer
}

// The kernel hangs up on an orphaned group that has a stopped member, which the leader must survive.
const leaderScript = `trap '' HUP INT TERM; read -r _; kill -s KILL 0`

func newGroup() (*group, error) {
	leader := exec.Command("/bin/sh", "-c", leaderScript) //nolint:noctx // it ends when its pipe closes, and must not be killed sooner
	leader.Env = []string{}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err == nil {
		err = leader.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the process that cleans up after functions: %w", err)
	}
	return &group{leader: leader, lifeline: lifeline}, nil
}

// add makes a command join the group when it starts.
func (g *group) add(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
}

func (g *group) close() {
	// The leader is not yet reaped, so its id still names this group and no other.
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL)
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // always "killed"
}
