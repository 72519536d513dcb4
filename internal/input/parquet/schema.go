package parquet

import (
	"errors"
	"fmt"
	"unicode/utf8"
)

// Physical types.
const (
	typeBoolean = iota
	typeInt32
	typeInt64
	typeInt96
	typeFloat
	typeDouble
	typeBytes
	typeFixed
)

// Repetitions other than required.
const (
	optional = 1
	repeated = 2
)

// meaning is a logical type, as far as it changes how a value is written.
type meaning uint8

const (
	asStored meaning = iota
	asText
	asMap
	asList
	asDecimal
	asDate
	asTime
	asTimestamp
	asUnsigned
	asUUID
	asFloat16
	asVariant
)

// node is a field of the schema.
type node struct {
	name                 string
	physical, width      int64
	repetition, childLen int64

	meaning meaning
	// scale is a decimal's digits after the mark, or a time's digits after the second.
	scale int64
	local bool

	// key is the name as it opens a member of a JSON object.
	key      []byte
	children []*node
	// leaves are the columns at or below this field.
	leaves []*column
	// The levels that a value has if this field is present, and if it repeats.
	definitionLevel, repetitionLevel uint64
}

// convertedTypes are the annotations that came before logical types.
var convertedTypes = map[int64]struct {
	meaning meaning
	scale   int64
}{
	0: {asText, 0}, 1: {asMap, 0}, 2: {asMap, 0}, 3: {asList, 0}, 4: {asText, 0}, 5: {asDecimal, 0}, 6: {asDate, 0},
	7: {asTime, 3}, 8: {asTime, 6}, 9: {asTimestamp, 3}, 10: {asTimestamp, 6},
	11: {asUnsigned, 0}, 12: {asUnsigned, 0}, 13: {asUnsigned, 0}, 14: {asUnsigned, 0}, 19: {asText, 0},
}

var logicalTypes = map[int64]meaning{
	1: asText, 2: asMap, 3: asList, 4: asText, 5: asDecimal, 6: asDate, 7: asTime, 8: asTimestamp,
	12: asText, 14: asUUID, 15: asFloat16, 16: asVariant,
}

func readElement(t *thrift) *node {
	n := &node{physical: -1}
	t.fields(func(id int64) {
		switch id {
		case 1:
			n.physical = t.int()
		case 2:
			n.width = t.int()
		case 3:
			n.repetition = t.int()
		case 4:
			name := t.bytes()
			t.expect(len(name) <= 1024 && utf8.Valid(name))
			n.name = string(name[:min(len(name), 1024)])
		case 5:
			n.childLen = t.int()
		case 6:
			converted := convertedTypes[t.int()]
			n.meaning, n.scale = converted.meaning, converted.scale
		case 7:
			if n.meaning == asDecimal {
				n.scale = t.int()
			}
		case 10:
			t.fields(func(id int64) { n.readLogicalType(t, id) })
		}
	})
	return n
}

func (n *node) readLogicalType(t *thrift, kind int64) {
	const integer = 10
	if m, known := logicalTypes[kind]; known {
		n.meaning = m
	}
	isTime := n.meaning == asTime || n.meaning == asTimestamp
	t.fields(func(id int64) {
		switch {
		case n.meaning == asDecimal && id == 1:
			n.scale = t.int()
		case isTime && id == 1:
			n.local = !t.bool()
		case isTime && id == 2:
			t.fields(func(unit int64) { n.scale = 3 * unit }) // milli, micro, nano
		case kind == integer && id == 2 && !t.bool():
			n.meaning = asUnsigned
		}
	})
}

var errSchema = errors.New("its schema is malformed")

// buildSchema makes a tree of the elements, which come depth first.
func (r *Reader) buildSchema(elements []*node) error {
	if len(elements) == 0 {
		return errSchema
	}
	r.root, elements = elements[0], elements[1:]
	r.root.repetition, r.root.meaning = 0, asStored
	var build func(n *node, depth int) error
	build = func(n *node, depth int) error {
		first := len(r.columns)
		switch {
		case depth > MaxDepth:
			return fmt.Errorf("%w: it is nested more than %d levels deep", ErrLimit, MaxDepth)
		case n.meaning == asVariant:
			return fmt.Errorf("%w: the VARIANT type of column %.60q", ErrUnsupported, n.name)
		case n.childLen <= 0 && n != r.root:
			if err := n.checkLeaf(); err != nil {
				return err
			}
			r.columns = append(r.columns, &column{reader: r, node: n})
		}
		for range n.childLen {
			if len(elements) == 0 {
				return errSchema
			}
			child := elements[0]
			elements, n.children = elements[1:], append(n.children, child)
			child.key = append(appendString(nil, []byte(child.name)), ':')
			r.metadata += len(child.name) + cap(child.key)
			child.definitionLevel, child.repetitionLevel = n.definitionLevel, n.repetitionLevel
			if child.repetition == optional || child.repetition == repeated {
				child.definitionLevel++
			}
			if child.repetition == repeated {
				child.repetitionLevel++
			}
			if err := build(child, depth+1); err != nil {
				return err
			}
		}
		n.leaves = r.columns[first:]
		return nil
	}
	if err := build(r.root, 0); err != nil {
		return err
	}
	if len(elements) > 0 || len(r.columns) == 0 && r.rows > 0 {
		return errSchema
	}
	return nil
}

// checkLeaf sets a column's width, and refuses a meaning that its type cannot have.
func (n *node) checkLeaf() error {
	if n.physical < typeBoolean || n.physical > typeFixed || n.physical == typeFixed && (n.width < 1 || n.width > MaxPageBytes) {
		return errSchema
	}
	n.width = []int64{1, 4, 8, 12, 4, 8, 0, n.width}[n.physical]
	isInt, isBytes := n.physical == typeInt32 || n.physical == typeInt64, n.physical >= typeBytes
	ok := true
	switch n.meaning {
	case asDecimal:
		ok = (isInt || isBytes) && n.scale >= 0 && n.scale <= 76
	case asTime, asTimestamp:
		ok = (isInt || n.physical == typeInt96) && n.scale >= 3 && n.scale <= 9
	case asDate, asUnsigned:
		ok = isInt
	case asUUID:
		ok = n.width == 16
	case asFloat16:
		ok = n.width == 2
	default: // any type will do
	}
	if !ok {
		return fmt.Errorf("%w: the type of column %.60q", ErrUnsupported, n.name)
	}
	return nil
}
