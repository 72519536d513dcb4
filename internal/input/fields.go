package input

import (
	"bytes"
	"fmt"
	"strings"
)

type fieldKind uint8

const (
	fieldAbsent fieldKind = iota
	fieldNull
	fieldText
	// fieldNumber is a JSON number, whose decimal mark is always a point.
	fieldNumber
	// fieldOther is a JSON object, array or boolean.
	fieldOther
)

// field is the value of a column that the job names.
type field struct {
	text string
	kind fieldKind
	// In JSON: whether the key matched letter for letter, and whether another
	// key matched as well.
	exact, twice bool
}

// picker takes the job's columns out of rows.
type picker struct {
	wanted []wantedColumn
	layout *layout
	// index has the column of each wanted name, for CSV.
	index  []int
	fields []field
}

func newPicker(s *settings, l *layout, names []string) (*picker, error) {
	p := &picker{wanted: s.wanted, layout: l, fields: make([]field, len(s.wanted))}
	if l.Header == nil {
		return p, nil
	}
	for _, w := range s.wanted {
		i, err := findColumn(w, l.Header, names)
		if err != nil {
			return nil, err
		}
		p.index = append(p.index, i)
	}
	return p, nil
}

// pick fills p.fields from r. If the row's shape is wrong it says how, and the
// fields are absent.
func (p *picker) pick(r *row) (fault string) {
	if fault = r.fault; fault == "" && r.cells != nil {
		if fault = p.pickCells(r); fault == "" {
			return ""
		}
	}
	clear(p.fields)
	if fault == "" && len(p.wanted) > 0 {
		return p.pickMembers(r.json)
	}
	return fault
}

func (p *picker) pickCells(r *row) (fault string) {
	header := p.layout.Header
	if n := len(r.cells); n != len(header) {
		if n < len(header) || n > p.layout.Width || !allBlank(r.cells[len(header):]) {
			return fmt.Sprintf("the row has %d cells but the header names %d columns", n, len(header))
		}
		clear(r.cells[len(header):])
		r.cells = r.cells[:len(header)]
	}
	if repeatsHeader(r.cells, header) {
		return "the row repeats the header"
	}
	for i, column := range p.index {
		p.fields[i] = field{text: r.cells[column], kind: fieldText}
	}
	return ""
}

func repeatsHeader(cells, header []string) bool {
	for i, name := range header {
		if cleanName(cells[i]) != name {
			return false
		}
	}
	return true
}

func (p *picker) pickMembers(object []byte) (fault string) {
	eachMember(object, func(key, value []byte) {
		key = bytes.TrimSpace(key)
		for i, w := range p.wanted {
			f, exact := &p.fields[i], string(key) == w.name
			switch {
			case !exact && (f.exact || !strings.EqualFold(string(key), w.name)):
			case f.kind != fieldAbsent && f.exact == exact:
				f.twice = true
			default:
				*f = jsonField(value)
				f.exact = exact
			}
		}
	})
	for i, f := range p.fields {
		if f.twice {
			p.fields[i] = field{kind: fieldNull}
			fault = fmt.Sprintf("the object has %s more than once", quote(p.wanted[i].name))
		}
	}
	return fault
}

func jsonField(value []byte) field {
	switch value[0] {
	case 'n':
		return field{kind: fieldNull}
	case '"':
		return field{text: string(unquote(value)), kind: fieldText}
	case '{', '[', 't', 'f':
		return field{text: string(value), kind: fieldOther}
	}
	return field{text: string(value), kind: fieldNumber}
}
