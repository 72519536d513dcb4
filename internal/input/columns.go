package input

import (
	"fmt"
	"slices"
	"strings"
)

// setHeader keeps the header's names, less trailing columns that have neither
// a name nor a value in the sample, whose first row is the header.
func (l *layout) setHeader(cells []string, sample []sampleRow) {
	below := sample[min(1, len(sample)):]
	used := len(cells)
	for used > 1 && blank(cells[used-1]) && !slices.ContainsFunc(below, func(r sampleRow) bool {
		return len(r.cells) == len(cells) && !blank(r.cells[used-1])
	}) {
		used--
	}
	l.Header = make([]string, used)
	for i := range l.Header {
		l.Header[i] = cleanName(cells[i])
	}
	// Blank cells past the header are harmless only where the file makes a habit
	// of them. In one row alone they may be the trace of an unquoted 1,234.50.
	l.Width = len(cells)
	if !slices.ContainsFunc(below, func(r sampleRow) bool { return len(r.cells) == len(cells) }) {
		l.Width = max(l.Width, usualWidth(below))
	}
}

func cleanName(name string) string { return trim(strings.TrimPrefix(name, bom)) }

// columnNames makes a header's names usable as keys: an empty one becomes
// column_N, and a repeated one name_2, name_3 and so on.
func columnNames(header []string) []string {
	if header == nil {
		return nil
	}
	taken := map[string]bool{}
	for _, name := range header {
		taken[name] = true
	}
	names, given, last := make([]string, len(header)), map[string]bool{"": true}, map[string]int{}
	for i, name := range header {
		if !given[name] {
			names[i], given[name] = name, true
			continue
		}
		base := name
		if name == "" {
			base = fmt.Sprintf("column_%d", i+1)
		}
		for name = base; taken[name]; name = fmt.Sprintf("%s_%d", base, last[base]) {
			last[base] = max(last[base], 1) + 1
		}
		names[i], taken[name] = name, true
	}
	return names
}

func hasAll(cells []string, wanted []wantedColumn) bool {
	for _, w := range wanted {
		if !slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cleanName(cell), w.name) }) {
			return false
		}
	}
	return true
}

// findColumn returns the index of the one column that w names. Letter case
// counts only to choose between columns that differ in nothing else.
func findColumn(w wantedColumn, header, names []string) (int, error) {
	for _, match := range []func(i int) bool{
		func(i int) bool { return header[i] == w.name },
		func(i int) bool { return strings.EqualFold(header[i], w.name) },
		func(i int) bool { return strings.EqualFold(names[i], w.name) },
	} {
		var found []int
		for i := range header {
			if match(i) {
				found = append(found, i)
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return 0, &Error{
				Cause:   fmt.Sprintf("columns %d and %d are both named %s", found[0]+1, found[1]+1, quote(w.name)),
				Setting: w.setting, Fix: "rename one, so that " + w.setting + " names a single column",
			}
		}
	}
	return 0, errNoColumn(w, names)
}

func errNoColumn(w wantedColumn, columns []string) *Error {
	return &Error{
		Cause:   fmt.Sprintf("there is no column %s; the columns are %s", quote(w.name), quoteAll(columns)),
		Setting: w.setting, Fix: "set " + w.setting + " to one of them",
	}
}
