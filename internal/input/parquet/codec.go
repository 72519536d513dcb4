package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const (
	codecNone      = 0
	codecSnappy    = 1
	codecGzip      = 2
	codecBrotli    = 4
	codecLZ4Hadoop = 5
	codecZstd      = 6
	codecLZ4       = 7
)

var errPageSize = errors.New("a page does not have the size that it declares")

// codecs keeps the decompressors that are costly to make.
type codecs struct {
	gzip gzip.Reader
	zstd *zstd.Decoder
}

// decompress fills dst exactly, and never decodes more than that.
func (c *codecs) decompress(codec int64, dst, src []byte) (err error) {
	if len(dst) == 0 {
		return nil
	}
	n := 0
	switch codec {
	case codecNone:
		n = copy(dst, src)
	case codecSnappy:
		if n, err = snappy.DecodedLen(src); err == nil && n == len(dst) {
			_, err = snappy.Decode(dst, src)
		}
	case codecGzip:
		if err = c.gzip.Reset(bytes.NewReader(src)); err == nil {
			n, err = readExactly(&c.gzip, dst)
		}
	case codecBrotli:
		n, err = readExactly(brotli.NewReader(bytes.NewReader(src)), dst)
	case codecZstd:
		n, err = c.unzstd(dst, src)
	case codecLZ4Hadoop:
		if n = unframeLZ4(dst, src); n == len(dst) {
			break
		}
		fallthrough // some writers used this number for bare blocks
	case codecLZ4:
		n, err = lz4.UncompressBlock(src, dst)
	default:
		return fmt.Errorf("%w: compression method %d", ErrUnsupported, codec)
	}
	if err != nil {
		return errors.New("a page cannot be decompressed: " + err.Error()) // not wrapped: it may be io.EOF
	}
	if n != len(dst) {
		return errPageSize
	}
	return nil
}

// readExactly goes on to the end of the stream, where its checksum is verified.
func readExactly(r io.Reader, dst []byte) (int, error) {
	n, err := io.ReadFull(r, dst)
	if err != nil {
		return n, err
	}
	extra, err := io.Copy(io.Discard, io.LimitReader(r, 1))
	return n + int(extra), err
}

func (c *codecs) unzstd(dst, src []byte) (n int, err error) {
	if c.zstd == nil {
		c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
		if err != nil {
			return 0, err
		}
	}
	out, err := c.zstd.DecodeAll(src, dst[:0:len(dst)])
	copy(dst, out) // a no-op unless the decoder chose a buffer of its own
	return len(out), err
}

// unframeLZ4 decodes blocks that each follow their two sizes, as Hadoop writes
// them, and returns how far it got.
func unframeLZ4(dst, src []byte) (n int) {
	for len(src) >= 8 {
		stored := int64(binary.BigEndian.Uint32(src[4:]))
		if stored > int64(len(src)-8) {
			break
		}
		m, err := lz4.UncompressBlock(src[8:8+stored], dst[n:])
		if err != nil || int64(m) != int64(binary.BigEndian.Uint32(src)) {
			break
		}
		n, src = n+m, src[8+stored:]
	}
	return n
}

func (c *codecs) close() {
	if c.zstd != nil {
		c.zstd.Close()
	}
}
