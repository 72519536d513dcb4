package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/sluice/sluice/internal/job"
)

// settings is a job.Input that has been checked.
type settings struct {
	job.Input
	// wanted lists the columns that the job names, those of the id first.
	wanted []wantedColumn
	// These index wanted, or are -1.
	amount, currency, cost int
}

type wantedColumn struct{ name, setting string }

// Check reports, as an *Error, a setting that no file could be read with.
func Check(opts job.Input) error {
	_, err := newSettings(opts)
	return err
}

func newSettings(opts job.Input) (*settings, error) {
	bad := func(setting string, value any, want string) (*settings, error) {
		return nil, &Error{Cause: fmt.Sprintf("%s cannot be %s", setting, quote(fmt.Sprint(value))), Setting: setting, Fix: "set " + setting + " to " + want}
	}
	s := &settings{Input: opts}
	enc, err := htmlindex.Get(cmp.Or(opts.Encoding, utf8Name))
	if err == nil {
		s.Encoding, err = htmlindex.Name(enc)
	}
	if s.Delimiter == `\t` { // as YAML leaves it outside double quotes
		s.Delimiter = "\t"
	}
	switch {
	case err != nil || s.Encoding == "replacement":
		return bad("input.encoding", opts.Encoding, "a name such as utf-8, windows-1252, iso-8859-15, utf-16le or shift_jis")
	case !slices.Contains([]string{"", formatCSV, formatJSONL, formatJSON, formatParquet}, s.Format):
		return bad("input.format", s.Format, "csv, jsonl, json or parquet")
	case s.Delimiter != "" && !validDelimiter(s.Delimiter):
		return bad("input.delimiter", s.Delimiter, `one character such as ";" or "\t"`)
	case s.Decimal != "" && s.Decimal != "." && s.Decimal != ",":
		return bad("input.decimal", s.Decimal, `"." or ","`)
	case s.HeaderRow < 0:
		return bad("input.header_row", s.HeaderRow, "a row number from 1")
	case s.footerRows() < 0 || s.footerRows() > MaxFooterRows:
		return bad("input.footer_rows", s.footerRows(), fmt.Sprintf("a number from 0 to %d", MaxFooterRows))
	}

	want := func(name, setting string) int {
		if name = strings.TrimSpace(name); name == "" {
			return -1
		}
		s.wanted = append(s.wanted, wantedColumn{name, setting})
		return len(s.wanted) - 1
	}
	for _, name := range s.ID {
		if want(name, "input.id") < 0 {
			return bad("input.id", name, "the name of a column")
		}
	}
	s.amount = want(s.Amount, "input.amount")
	s.currency = want(s.Currency, "input.currency")
	s.cost = want(s.Cost, "input.cost")
	return s, nil
}

func (s *settings) footerRows() int {
	if s.FooterRows == nil {
		return 0
	}
	return *s.FooterRows
}
