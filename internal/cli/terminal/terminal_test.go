package terminal

import (
	"slices"
	"strings"
	"testing"
)

func TestLiveDisplayIsErasedBeforeAMessage(t *testing.T) {
	var out strings.Builder
	c := &Console{out: &out, size: func() (int, int) { return 6, 4 }}
	c.Show("1234567\n")
	c.Show("a\nb\nc\nd\n")
	c.Sayf("%s", "x\x1b[2J")
	c.Show("")
	if want := "12345\n67\n" + "\r\x1b[2A\x1b[Ja\nb\nc\n" + "\r\x1b[3A\x1b[Jx\\x1b[2J\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestAPipeGetsNoLiveDisplay(t *testing.T) {
	var out strings.Builder
	New(&out).Show("bar\n")
	if out.Len() > 0 {
		t.Errorf("got %q", out.String())
	}
}

func TestBarIsFullOnlyAtTheEnd(t *testing.T) {
	if almost, full := Bar(999_999, 1_000_000), Bar(7, 7); !strings.HasSuffix(almost, "#-]") || strings.Contains(full, "-") {
		t.Errorf("got %s and %s", almost, full)
	}
}

func TestLogShowsWarningsAndCrashes(t *testing.T) {
	quiet := []string{`{"level":"INFO"}`, `{"level":"DEBUG"}`, `{"_aws":{}}`}
	loud := []string{`{"level":"WARN"}`, `{"level":"ERROR"}`, "panic: no"}
	for _, verbose := range []bool{false, true} {
		var out strings.Builder
		log, all, want := New(&out).Log(verbose), slices.Concat(quiet, loud), loud
		for _, line := range all {
			if _, err := log.Write([]byte(line + "\n")); err != nil {
				t.Fatal(err)
			}
		}
		if verbose {
			want = all
		}
		if out.String() != strings.Join(want, "\n")+"\n" {
			t.Errorf("verbose %t gave\n%s", verbose, out.String())
		}
	}
}
