package human

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestValues(t *testing.T) {
	for _, c := range [][2]string{
		{Visible("déc 2026 支払い می\u200cخواهم"), "déc 2026 支払い می\u200cخواهم"},
		{Visible("a\x1b[2J\u009b\u202e\u2066\u2028\r\n\t\x7f\xff"), `a\x1b[2J\u009b\u202e\u2066\u2028\r\n\t\x7f\xff`},
		{Clip("ééééé", 5), "ééééé"}, {Clip("éééééé", 5), "éééé…"},
		{Count(999), "999"}, {Count(27916), "27,916"}, {Counted(1, "item"), "1 item"}, {Counted(0, "item"), "0 items"},
		{Grouped("-123.4567"), "-123.4567"}, {Grouped("-472541381.50"), "-472,541,381.50"},
		{Number(0.000123456), "0.000123"}, {Number(99.99), "100"}, {Number(32700.4), "32,700"},
		{Percent(999_999, 1_000_000), "99.9%"}, {Percent(3, 3), "100%"}, {Percent(0, 0), "-"},
		{Bytes(999), "999 bytes"}, {Bytes(18211), "18.2 kB"}, {Bytes(999_999), "1 MB"},
		{Seconds(-1), "0s"}, {Seconds(0.0421), "42.1ms"}, {Seconds(0.9999), "1s"}, {Seconds(59.9), "1m"},
		{Seconds(3599.9), "1h"}, {Seconds(86399), "23h 59m"}, {Seconds(400 * 86400), "400d"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestCommandSurvivesAShell(t *testing.T) {
	words := []string{"plain", "", "two words", "it's", "$HOME", "`echo x`", "a;b", "*", "~", "<img src=x>.csv"}
	cmd := exec.CommandContext(t.Context(), "sh", "-c", `printf '%s\n' `+Command(words...))
	cmd.Dir = t.TempDir()
	out, err := cmd.Output()
	if got := strings.Split(strings.TrimSuffix(string(out), "\n"), "\n"); err != nil || !slices.Equal(got, words) {
		t.Errorf("the shell saw %q (%v), want %q", got, err, words)
	}
}
