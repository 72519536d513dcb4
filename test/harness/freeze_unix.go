//go:build unix

package harness

import "syscall"

// Freeze stops every process of a function, and returns what lets them go on. On a busy
// machine a process runs on for a while after the signal, so Freeze waits until none does.
func (s *Stack) Freeze(name string) (thaw func()) {
	s.tb.Helper()
	pids := s.Signal(name, syscall.SIGSTOP)
	for _, pid := range pids {
		Eventually(s.tb, "the process has stopped", func() bool { return stopped(pid) })
	}
	return func() {
		s.tb.Helper()
		for _, pid := range pids {
			Must(s.tb, syscall.Kill(pid, syscall.SIGCONT))
		}
	}
}
