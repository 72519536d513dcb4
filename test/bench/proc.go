package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// procField returns a value from a file of "name: value" lines, or "".
func procField(path, name string) string {
	data, _ := os.ReadFile(path) // a process may have ended
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func loadAverage() string {
	data, _ := os.ReadFile("/proc/loadavg") // only a caption
	first, _, _ := strings.Cut(string(data), " ")
	return first
}

// footprint is what this process's live children have used.
type footprint struct {
	// peakMB is the largest resident size that any process of a function has had.
	peakMB map[string]float64
	cpu    time.Duration
}

func children() footprint {
	const tick = 10 * time.Millisecond // USER_HZ is 100 on every Linux
	f := footprint{peakMB: map[string]float64{}}
	stats, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // a process may have ended
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		if len(fields) < 13 || fields[1] != strconv.Itoa(os.Getpid()) {
			continue
		}
		var user, system, kB int64
		_, _ = fmt.Sscan(fields[11]+" "+fields[12]+" "+procField(filepath.Dir(path)+"/status", "VmHWM"), &user, &system, &kB)
		command, _ := os.ReadFile(filepath.Dir(path) + "/cmdline")
		words := strings.Split(strings.TrimRight(string(command), "\x00"), "\x00")
		function := words[len(words)-1]
		f.peakMB[function] = max(f.peakMB[function], float64(kB)/1024)
		f.cpu += time.Duration(user+system) * tick
	}
	return f
}

// ownCPU is that of this process: the sink and the emulator.
func ownCPU() time.Duration {
	var u syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &u) // cannot fail with these arguments
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
