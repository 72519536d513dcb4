package parquet

import (
	"encoding/binary"
	"errors"
)

// cursor consumes bytes. Its first error stays, and from then on it gives
// zeros, so that a caller checks once after several reads.
type cursor struct {
	data []byte
	err  error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err, c.data = err, nil
	}
}

// take returns the next n bytes, or nil if there are fewer.
func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail(errShort)
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

// little reads an integer of up to 8 bytes, the lowest first.
func (c *cursor) little(n uint64) uint64 { return little(c.take(n)) }

func little(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) uvarint() uint64 {
	v, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail(errShort)
		return 0
	}
	c.data = c.data[n:]
	return v
}

func (c *cursor) varint() int64 {
	v := c.uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Types in Thrift's compact protocol.
const (
	thriftTrue   = 1
	thriftFalse  = 2
	thriftByte   = 3
	thriftI16    = 4
	thriftI32    = 5
	thriftI64    = 6
	thriftDouble = 7
	thriftBinary = 8
	thriftList   = 9
	thriftSet    = 10
	thriftStruct = 12
)

var errThrift = errors.New("its metadata is malformed")

// thrift reads Thrift's compact protocol in place, allocating nothing.
type thrift struct {
	cursor
	// kind is the type of the value at the cursor; 0 once that has been read.
	kind  byte
	depth int
}

func (t *thrift) expect(ok bool) {
	if t.kind = 0; !ok {
		t.fail(errThrift)
	}
}

// fields calls visit with each field's id, and skips a value that it leaves unread.
func (t *thrift) fields(visit func(id int64)) {
	t.depth++
	t.expect(t.kind == thriftStruct && t.depth < 32)
	for id := int64(0); t.err == nil; {
		head := byte(t.little(1))
		if head == 0 {
			break
		}
		if id += int64(head >> 4); head>>4 == 0 {
			id = t.varint()
		}
		t.kind = head & 15
		visit(id)
		t.skip()
	}
	t.depth--
}

// listHead reads the start of a list, whose every element takes a byte at least.
func (t *thrift) listHead() (count int, kind byte) {
	t.expect(t.kind == thriftList || t.kind == thriftSet)
	head := byte(t.little(1))
	n := uint64(head >> 4)
	if n == 15 {
		n = t.uvarint()
	}
	if n > uint64(len(t.data)) {
		t.fail(errShort)
		return 0, 0
	}
	if kind = head & 15; kind <= thriftFalse {
		kind = thriftByte
	}
	return int(n), kind
}

func (t *thrift) list(visit func()) {
	count, kind := t.listHead()
	t.depth++
	t.expect(t.depth < 32)
	for ; count > 0 && t.err == nil; count-- {
		t.kind = kind
		visit()
		t.skip()
	}
	t.depth--
}

func (t *thrift) int() int64 {
	t.expect(t.kind >= thriftI16 && t.kind <= thriftI64)
	return t.varint()
}

func (t *thrift) bool() bool {
	value := t.kind == thriftTrue
	t.expect(value || t.kind == thriftFalse)
	return value
}

func (t *thrift) bytes() []byte {
	t.expect(t.kind == thriftBinary)
	return t.take(t.uvarint())
}

func (t *thrift) skip() {
	switch t.kind {
	case 0, thriftTrue, thriftFalse:
	case thriftByte:
		t.take(1)
	case thriftI16, thriftI32, thriftI64:
		t.uvarint()
	case thriftDouble:
		t.take(8)
	case thriftBinary:
		t.bytes()
	case thriftList, thriftSet:
		t.list(func() {})
	case thriftStruct:
		t.fields(func(int64) {})
	default:
		t.fail(errThrift)
	}
	t.kind = 0
}
