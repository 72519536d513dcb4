package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	encodingPlain           = 0
	encodingPlainDictionary = 2
	encodingRLE             = 3
	encodingDelta           = 5
	encodingDeltaLength     = 6
	encodingDeltaBytes      = 7
	encodingDictionary      = 8
	encodingSplit           = 9
)

var errValues = errors.New("a page's values are malformed")

// decoder returns a page's next value as the plain encoding has it, but a byte
// array without its length and a boolean as one byte. The value is valid until
// the next call. A fault shows only when a value is asked for, since a page of
// nulls may hold nothing at all.
type decoder func() ([]byte, error)

func usesDictionary(encoding int64) bool {
	return encoding == encodingDictionary || encoding == encodingPlainDictionary
}

func (c *column) newDecoder(encoding int64, page *cursor) (decoder, error) {
	physical, width := c.node.physical, uint64(c.node.width)
	switch {
	case usesDictionary(encoding):
		indexes := hybrid{width: page.little(1)}
		indexes.cursor = *page
		return func() ([]byte, error) {
			i := indexes.next()
			if indexes.err != nil || i >= c.dictionary.count {
				return nil, errValues
			}
			return c.dictionary.at(i, width), nil
		}, nil
	case physical == typeBoolean && encoding == encodingPlain:
		return booleans(&hybrid{width: 1, packed: page.data, left: 8 * uint64(len(page.data))}), nil
	case physical == typeBoolean && encoding == encodingRLE:
		return booleans(&hybrid{width: 1, cursor: cursor{data: page.take(page.little(4))}}), nil
	case physical == typeBytes && encoding == encodingPlain:
		return func() ([]byte, error) { return page.checked(page.take(page.little(4))) }, nil
	case encoding == encodingPlain:
		return func() ([]byte, error) { return page.checked(page.take(width)) }, nil
	case encoding == encodingDelta && (physical == typeInt32 || physical == typeInt64):
		ints, word := newDeltas(page), make([]byte, 8)
		return func() ([]byte, error) {
			binary.LittleEndian.PutUint64(word, uint64(ints.next()))
			return ints.checked(word[:width])
		}, nil
	case encoding == encodingDeltaLength && physical == typeBytes:
		return lengthsThenBytes(page), nil
	case encoding == encodingDeltaBytes && physical >= typeBytes:
		return c.sharedPrefixes(page), nil
	case encoding == encodingSplit && physical != typeBoolean && width > 0 && width <= 1024:
		return splitStreams(page.data, int(width)), nil
	}
	return nil, fmt.Errorf("%w: encoding %d", ErrUnsupported, encoding)
}

func (c *cursor) checked(value []byte) ([]byte, error) { return value, c.err }

func booleans(h *hybrid) decoder {
	value := make([]byte, 1)
	return func() ([]byte, error) {
		value[0] = byte(h.next())
		return h.checked(value)
	}
}

func lengthsThenBytes(page *cursor) decoder {
	lengths := newDeltas(page)
	return func() ([]byte, error) {
		n := uint64(uint32(lengths.next()))
		if lengths.err != nil {
			return nil, lengths.err
		}
		return page.checked(page.take(n))
	}
}

// sharedPrefixes decodes values that each start with part of the one before.
func (c *column) sharedPrefixes(page *cursor) decoder {
	prefixes := newDeltas(page)
	suffixes := lengthsThenBytes(page)
	c.previous = c.previous[:0]
	return func() ([]byte, error) {
		shared := int64(uint32(prefixes.next()))
		suffix, err := suffixes()
		length := shared + int64(len(suffix))
		switch {
		case err != nil, prefixes.err != nil, shared > int64(len(c.previous)), c.node.width > 0 && length != c.node.width:
			return nil, errValues
		case length > int64(c.reader.maxRow):
			return nil, ErrRowSize
		}
		room := cap(c.previous)
		c.previous = append(c.previous[:shared], suffix...)
		return c.previous, c.reader.hold(cap(c.previous) - room)
	}
}

// splitStreams decodes values whose first bytes all come first, and so on.
func splitStreams(data []byte, width int) decoder {
	value, count, i := make([]byte, width), len(data)/width, 0
	return func() ([]byte, error) {
		if i == count || len(data)%width != 0 {
			return nil, errValues
		}
		for b := range value {
			value[b] = data[b*count+i]
		}
		i++
		return value, nil
	}
}

// dictionary is a page of plain values; starts locates them if they vary in length.
type dictionary struct {
	data   []byte
	count  uint64
	starts []uint32
}

func (d *dictionary) size() int { return cap(d.data) + 4*len(d.starts) }

func (d *dictionary) at(i, width uint64) []byte {
	if width > 0 {
		return d.data[i*width : (i+1)*width]
	}
	return d.data[d.starts[i]+4 : d.starts[i+1]]
}

func (c *column) loadDictionary(h pageHeader) error {
	if h.encoding != encodingPlain && h.encoding != encodingPlainDictionary || c.node.physical == typeBoolean {
		return fmt.Errorf("%w: a dictionary of this kind", ErrUnsupported)
	}
	d := dictionary{data: c.page, count: uint64(h.entries)}
	least := c.node.width
	if least == 0 {
		least = 4
	}
	if h.entries > int64(len(d.data))/least {
		return errValues
	}
	if c.node.width == 0 {
		if err := c.reader.hold(4 * int(d.count+1)); err != nil {
			return err
		}
		d.starts = make([]uint32, d.count+1)
		page := cursor{data: d.data}
		for i := range d.count {
			page.take(page.little(4))
			d.starts[i+1] = uint32(len(d.data) - len(page.data))
		}
		if page.err != nil {
			return errValues
		}
	}
	c.dictionary, c.page = d, nil
	return nil
}
