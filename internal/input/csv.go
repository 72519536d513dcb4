package input

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/record"
)

// errMore says that the data ends inside a row.
var errMore = errors.New("more data is needed")

// csvSplitter cuts rows into cells. Unlike encoding/csv it bounds a row before
// holding it, takes CR alone as a line end, leaves quoted line ends as they
// are, and tells a misplaced quote that spoils one row from one that puts the
// next rows in doubt.
type csvSplitter struct {
	delimiter []byte
	stops     [256]bool
	spans     []span
}

type span struct {
	from, to int
	escaped  bool
}

func newCSVSplitter(delimiter string) *csvSplitter {
	s := &csvSplitter{delimiter: []byte(delimiter)}
	s.stops['\n'], s.stops['\r'], s.stops[delimiter[0]] = true, true, true
	return s
}

// split reads the row that data starts with into r, and returns its length and
// the line ends in it. A fault's Line is left for the caller.
func (s *csvSplitter) split(data []byte, eof bool, r *row) (n, lines int, err error) {
	s.spans = s.spans[:0]
	stray := false
	i := 0
	for {
		if len(s.spans) == MaxColumns {
			return 0, 0, &Error{Cause: fmt.Sprintf("the row has more than the limit of %d columns", MaxColumns), Fix: "check its line ends"}
		}
		cell := span{from: i}
		if open := s.skipSpaces(data, i); open < len(data) && data[open] == '"' {
			closing, escaped := closingQuote(data, open+1)
			if closing < 0 && !eof {
				return 0, 0, errMore
			}
			if closing < 0 {
				return 0, 0, errUnclosedQuote()
			}
			lines += countLines(data[open:closing])
			after := s.skipSpaces(data, closing+1)
			if i = s.cellEnd(data, after); i == after {
				cell = span{open + 1, closing, escaped}
			} else {
				cell.to, stray = i, true
			}
		} else {
			i = s.cellEnd(data, i)
			cell.to = i
		}
		s.spans = append(s.spans, cell)
		if i == len(data) || data[i] == '\n' || data[i] == '\r' {
			break
		}
		i += len(s.delimiter)
	}

	n, complete := pastLineEnd(data, i, eof)
	switch {
	case !complete:
		return 0, 0, errMore
	case i > record.MaxBytes:
		return 0, 0, errTooLong(0)
	case stray && (lines > 0 || bytes.Count(data[:i], []byte(`"`))%2 == 1):
		return 0, 0, errUnclosedQuote()
	}
	r.fault, r.cut = "", n == i
	if stray {
		r.fault = `a cell has text after its closing quote; a quote inside a quoted cell is written twice ("")`
	}
	whole := string(data[:i]) // the row's one allocation
	r.cells, r.size = r.cells[:0], i
	for _, c := range s.spans {
		cell := whole[c.from:c.to]
		if c.escaped {
			cell = strings.ReplaceAll(cell, `""`, `"`)
		}
		r.cells = append(r.cells, cell)
	}
	return n, lines + 1, nil
}

func errUnclosedQuote() *Error {
	return &Error{
		Cause: "a quote in the row that starts here is not closed, so it is unclear where the row ends",
		Fix:   `close the quote, and write a quote inside a quoted cell twice ("")`,
	}
}

func (s *csvSplitter) skipSpaces(data []byte, i int) int {
	for i < len(data) && data[i] == ' ' && !s.stops[' '] {
		i++
	}
	return i
}

// cellEnd finds the next delimiter or line end, or the end of data.
func (s *csvSplitter) cellEnd(data []byte, from int) int {
	for i, c := range data[from:] {
		if s.stops[c] && (c < 0x80 || bytes.HasPrefix(data[from+i:], s.delimiter)) {
			return from + i
		}
	}
	return len(data)
}

// closingQuote finds the first quote from i on that is not doubled, or -1.
func closingQuote(data []byte, i int) (at int, escaped bool) {
	for {
		j := bytes.IndexByte(data[i:], '"')
		if j < 0 {
			return -1, false
		}
		if i += j; i+1 == len(data) || data[i+1] != '"' {
			return i, escaped
		}
		i, escaped = i+2, true
	}
}

// pastLineEnd steps over the line end at i, if there is enough data to tell
// where it ends.
func pastLineEnd(data []byte, i int, eof bool) (next int, complete bool) {
	switch {
	case i == len(data):
		return i, eof
	case data[i] == '\n':
		return i + 1, true
	case i+1 == len(data):
		return i + 1, eof
	case data[i+1] == '\n':
		return i + 2, true
	}
	return i + 1, true
}

// csvRows gives the rows of a CSV object that are not blank.
type csvRows struct {
	*text
	splitter *csvSplitter
}

func (c csvRows) next(r *row) error {
	for {
		if err := c.nextOrBlank(r); err != nil || !allBlank(r.cells) {
			return err
		}
	}
}

func (c csvRows) nextOrBlank(r *row) error {
	for {
		if len(c.data) == 0 && c.eof {
			return io.EOF
		}
		n, lines, err := c.splitter.split(c.data, c.eof, r)
		if err == nil {
			r.start = c.at
			err = c.check(n)
			c.consume(n, lines)
			return err
		}
		if fault, ok := errors.AsType[*Error](err); ok {
			fault.Line = c.at.Line
			return fault
		}
		if err := c.fill(); err != nil {
			return err
		}
	}
}

// blank counts Ctrl-Z as nothing: DOS programs end a file with it.
func blank(cell string) bool { return cell == "\x1a" || strings.TrimSpace(cell) == "" }

func allBlank(cells []string) bool {
	for _, cell := range cells {
		if !blank(cell) {
			return false
		}
	}
	return true
}

func countFilled(cells []string) (n int) {
	for _, cell := range cells {
		if !blank(cell) {
			n++
		}
	}
	return n
}
