package parquet

// unpack returns the i-th number of width bits, counted from the lowest bit.
func unpack(data []byte, i, width uint64) (value uint64, ok bool) {
	first, shift := i*width/8, i*width%8
	if first+(shift+width+7)/8 > uint64(len(data)) {
		return 0, false
	}
	value = little(data[first:]) >> shift
	if shift+width > 64 {
		value |= uint64(data[first+8]) << (64 - shift)
	}
	return value & (1<<width - 1), true
}

// hybrid decodes runs of one number and runs of bit-packed numbers.
type hybrid struct {
	cursor
	width uint64

	left   uint64 // in the current run
	packed []byte // nil in a run of one number
	index  uint64
	value  uint64
}

func (h *hybrid) next() uint64 {
	for h.left == 0 {
		head := h.uvarint()
		if head >= 1<<33 || h.width > 32 {
			h.fail(errValues)
		}
		if h.err != nil {
			return 0
		}
		h.left, h.packed, h.index, h.value = head>>1, nil, 0, 0
		if head&1 == 0 {
			h.value = h.little((h.width + 7) / 8)
			continue
		}
		// Some writers leave out the padding of the last run.
		if h.width > 0 {
			h.packed = h.take(min(h.left*h.width, uint64(len(h.data))))
		}
		h.left *= 8
	}
	h.left--
	if h.packed == nil {
		return h.value
	}
	value, ok := unpack(h.packed, h.index, h.width)
	if h.index++; !ok {
		h.fail(errShort)
	}
	return value
}

// deltas decodes integers stored as differences, in blocks of miniblocks.
type deltas struct {
	cursor
	miniblocks, perMiniblock uint64
	left                     uint64
	started                  bool
	value, least             int64

	widths       []byte // of the block's miniblocks that are still to come
	packed       []byte
	width, index uint64
}

// newDeltas reads the integers at the page's cursor, and moves that past them.
func newDeltas(page *cursor) *deltas {
	perBlock := page.uvarint()
	d := &deltas{miniblocks: page.uvarint(), left: page.uvarint(), value: page.varint()}
	if d.miniblocks == 0 || perBlock > 1<<31 || perBlock/d.miniblocks == 0 || perBlock/d.miniblocks%8 != 0 {
		page.fail(errValues)
	} else {
		d.perMiniblock = perBlock / d.miniblocks
	}
	d.cursor, d.index = *page, d.perMiniblock

	end := *d
	for passed := uint64(1); passed < d.left && end.err == nil; passed += d.perMiniblock {
		end.nextMiniblock()
	}
	*page = end.cursor
	return d
}

func (d *deltas) nextMiniblock() {
	if len(d.widths) == 0 {
		d.least = d.varint()
		d.widths = d.take(d.miniblocks)
	}
	if len(d.widths) == 0 || d.widths[0] > 64 {
		d.fail(errValues)
		return
	}
	d.width, d.widths, d.index = uint64(d.widths[0]), d.widths[1:], 0
	d.packed = d.take(min(d.perMiniblock*d.width/8, uint64(len(d.data))))
}

func (d *deltas) next() int64 {
	if d.left == 0 {
		d.fail(errValues)
	}
	if d.err != nil {
		return 0
	}
	d.left--
	if !d.started {
		d.started = true
		return d.value
	}
	if d.index == d.perMiniblock {
		d.nextMiniblock()
	}
	delta, ok := unpack(d.packed, d.index, d.width)
	if d.index++; !ok {
		d.fail(errShort)
	}
	d.value += d.least + int64(delta) // wraps around, as the format intends
	return d.value
}
