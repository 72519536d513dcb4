package parquet

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
)

// Page types.
const (
	pageData       = 0
	pageDictionary = 2
	pageDataV2     = 3
)

const (
	// readAhead is shared by all columns, so that small pages are not a request each.
	readAhead = 2 << 20
	// maxHeaderBytes leaves room for statistics that quote two long values.
	maxHeaderBytes = 4 << 20
)

// column reads one column of the open row group. It stands at one entry, whose
// levels it shows; an entry has a value if its definition level is the highest.
type column struct {
	reader *Reader
	node   *node

	// chunk is what is left to read; ahead is its first bytes, if they were read.
	chunk
	ahead []byte

	page       []byte
	previous   []byte // the last value, in the encoding that shares prefixes
	dictionary dictionary
	entries    int64 // left in the page

	repetitions, definitions hybrid
	values                   decoder

	repetition, definition uint64
	started, done          bool
}

func (c *column) open(at chunk) { *c = column{reader: c.reader, node: c.node, chunk: at} }

func (c *column) explain(err error) error { return fmt.Errorf("%w (column %.60q)", err, c.node.name) }

// advance moves to the next entry. The value of the last one must have been used.
func (c *column) advance() error {
	for c.entries == 0 {
		if c.done = c.chunk.values <= 0; c.done {
			return nil
		}
		if err := c.readPage(); err != nil {
			return c.explain(err)
		}
	}
	c.entries--
	if c.node.repetitionLevel > 0 {
		c.repetition = c.repetitions.next()
	}
	if c.node.definitionLevel > 0 {
		c.definition = c.definitions.next()
	}
	if c.repetitions.err != nil || c.definitions.err != nil || c.repetition > c.node.repetitionLevel || c.definition > c.node.definitionLevel {
		return c.explain(errors.New("a page's levels are malformed"))
	}
	return nil
}

// peek returns the chunk's next bytes: n of them at least, if it has that many.
func (c *column) peek(n int64) ([]byte, error) {
	if c.offset < 0 || c.length < 0 || c.length > c.reader.size-c.offset {
		return nil, errors.New("a column lies outside the file")
	}
	if have := int64(len(c.ahead)); have < min(n, c.length) {
		more := make([]byte, min(c.length, max(n, readAhead/int64(len(c.reader.columns)))))
		copy(more, c.ahead)
		if err := c.reader.readAt(more[have:], c.offset+have); err != nil {
			return nil, err
		}
		c.ahead = more
	}
	return c.ahead, nil
}

// pass consumes n bytes that were peeked, and lets go of a large buffer.
func (c *column) pass(n int64) {
	large := len(c.ahead) > readAhead/len(c.reader.columns)
	c.ahead, c.offset, c.length = c.ahead[n:], c.offset+n, c.length-n
	if large {
		c.ahead = nil
	}
}

type pageHeader struct {
	kind, size, storedSize int64
	crc                    int64
	hasCRC                 bool
	entries, encoding      int64
	// In the first version of data pages levels have an encoding; in the second,
	// a length, and they are not compressed.
	definitionEncoding, repetitionEncoding int64
	definitionBytes, repetitionBytes       int64
	compressed                             bool
}

func (c *column) readHeader() (h pageHeader, err error) {
	for want := int64(256); ; want *= 4 {
		data, err := c.peek(want)
		if err != nil {
			return h, err
		}
		t := thrift{cursor: cursor{data: data}, kind: thriftStruct}
		h = pageHeader{compressed: true}
		t.fields(func(id int64) {
			switch id {
			case 1:
				h.kind = t.int()
			case 2:
				h.size = t.int()
			case 3:
				h.storedSize = t.int()
			case 4:
				h.crc, h.hasCRC = t.int(), true
			case 5:
				readInts(&t, nil, &h.entries, &h.encoding, &h.definitionEncoding, &h.repetitionEncoding)
			case 7:
				readInts(&t, nil, &h.entries, &h.encoding)
			case 8:
				readInts(&t, &h.compressed, &h.entries, nil, nil, &h.encoding, &h.definitionBytes, &h.repetitionBytes)
			}
		})
		if t.err == nil {
			c.pass(int64(len(data) - len(t.data)))
			return h, nil
		}
		if !errors.Is(t.err, errShort) || want >= c.length {
			return h, errors.New("a page's header is malformed")
		}
		if want >= maxHeaderBytes {
			return h, fmt.Errorf("%w: a page's header is larger than %d MiB", ErrLimit, maxHeaderBytes>>20)
		}
	}
}

// readInts reads a struct whose fields from 1 on are integers, and then a flag.
func readInts(t *thrift, flag *bool, ints ...*int64) {
	t.fields(func(id int64) {
		if n := int64(len(ints)); id >= 1 && id <= n && ints[id-1] != nil {
			*ints[id-1] = t.int()
		} else if id == n+1 && flag != nil {
			*flag = t.bool()
		}
	})
}

func (c *column) readPage() error {
	h, err := c.readHeader()
	if err != nil {
		return err
	}
	levels := h.definitionBytes + h.repetitionBytes
	switch {
	case min(h.size, h.storedSize, h.entries, h.definitionBytes, h.repetitionBytes, levels) < 0,
		h.storedSize > c.length, levels > min(h.size, h.storedSize):
		return errors.New("a page's sizes are impossible")
	case max(h.size, h.storedSize) > MaxPageBytes:
		return fmt.Errorf("%w: a page is larger than %d MiB", ErrLimit, MaxPageBytes>>20)
	}
	if err := c.reader.hold(int(h.storedSize)); err != nil {
		return err
	}
	defer func() { c.reader.held -= int(h.storedSize) }()
	stored, err := c.peek(h.storedSize)
	if err != nil {
		return err
	}
	stored = stored[:h.storedSize]
	c.pass(h.storedSize)
	if h.hasCRC && h.crc != 0 && crc32.ChecksumIEEE(stored) != uint32(h.crc) {
		return errors.New("a page fails its checksum")
	}
	if h.kind != pageData && h.kind != pageDataV2 && h.kind != pageDictionary {
		return nil // the format says to pass over other pages
	}

	// Writers that give up on a dictionary do not come back to it.
	if h.kind == pageDictionary || !usesDictionary(h.encoding) {
		c.reader.held -= c.dictionary.size()
		c.dictionary = dictionary{}
	}
	c.values, c.repetitions, c.definitions = nil, hybrid{}, hybrid{} // they point into the old page
	if c.page, err = c.reader.resize(c.page, int(h.size)); err != nil {
		return err
	}
	codec := c.codec
	if !h.compressed {
		codec = codecNone
	}
	copy(c.page, stored[:levels])
	if err := c.reader.codecs.decompress(codec, c.page[levels:], stored[levels:]); err != nil {
		return err
	}
	if h.kind == pageDictionary {
		return c.loadDictionary(h)
	}
	return c.startPage(h)
}

func (c *column) startPage(h pageHeader) (err error) {
	if h.entries > c.chunk.values {
		return errors.New("a page has more values than its column")
	}
	page := &cursor{data: c.page}
	levels := func(highest uint64, encoding, length int64) hybrid {
		if h.kind == pageData && highest > 0 {
			if encoding != encodingRLE {
				page.fail(fmt.Errorf("%w: levels in encoding %d", ErrUnsupported, encoding))
			}
			length = int64(page.little(4))
		}
		return hybrid{cursor: cursor{data: page.take(uint64(length))}, width: uint64(bits.Len64(highest))}
	}
	c.repetitions = levels(c.node.repetitionLevel, h.repetitionEncoding, h.repetitionBytes)
	c.definitions = levels(c.node.definitionLevel, h.definitionEncoding, h.definitionBytes)
	if page.err != nil {
		return page.err
	}
	c.entries, c.chunk.values = h.entries, c.chunk.values-h.entries
	c.values, err = c.newDecoder(h.encoding, page)
	return err
}
