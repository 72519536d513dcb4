package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// DieWithParent keeps a stack from outliving tests that panic or time out.
func DieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// Children returns the arguments of a process's living children, by process id.
func Children(tb testing.TB, parent int) map[int][]string {
	tb.Helper()
	entries, err := os.ReadDir("/proc")
	Must(tb, err)
	children := map[int][]string{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parentOf(pid) == parent {
			if args, err := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline")); err == nil {
				children[pid] = strings.Split(strings.TrimSuffix(string(args), "\x00"), "\x00")
			}
		}
	}
	return children
}

// Alive reports whether a process exists, and is not merely waiting to be reaped.
func Alive(pid int) bool { return parentOf(pid) >= 0 }

// stopped reports whether no thread of a process can run.
func stopped(pid int) bool {
	threads, _ := filepath.Glob(filepath.Join("/proc", strconv.Itoa(pid), "task", "*")) // the pattern is well formed
	return !slices.ContainsFunc(threads, func(thread string) bool {
		state, parent := status(thread)
		return parent >= 0 && state != "T"
	})
}

// parentOf returns -1 for a process that has ended.
func parentOf(pid int) int {
	_, parent := status(filepath.Join("/proc", strconv.Itoa(pid)))
	return parent
}

// status reads the folder of a process or a thread. One that has ended has the parent -1.
func status(folder string) (state string, parent int) {
	stat, err := os.ReadFile(filepath.Join(folder, "stat"))
	fields := strings.Fields(string(stat[strings.LastIndex(string(stat), ")")+1:]))
	if err != nil || len(fields) < 2 || fields[0] == "Z" {
		return "", -1
	}
	parent, _ = strconv.Atoi(fields[1])
	return fields[0], parent
}
