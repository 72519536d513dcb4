package lambdahost

import (
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// start runs a command as a batch process, which takes no core from another just because it has woken.
// There are more workers than cores and each wakes for every reply, so they would spend much of their time changing places.
func start(cmd *exec.Cmd) error {
	// A child has the policy of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if own, err := unix.SchedGetAttr(0, 0); err == nil && own.Policy == unix.SCHED_NORMAL {
		batch := *own
		batch.Policy = unix.SCHED_BATCH
		if unix.SchedSetAttr(0, &batch, 0) == nil { // a sandbox may refuse, which costs only speed
			defer func() { _ = unix.SchedSetAttr(0, own, 0) }()
		}
	}
	return cmd.Start()
}
