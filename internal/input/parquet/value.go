package parquet

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// appendValue writes a value of the field in JSON.
func (n *node) appendValue(out []byte, v pq.Value) ([]byte, error) {
	switch v.Kind() {
	case pq.Boolean:
		return strconv.AppendBool(out, v.Boolean()), nil
	case pq.Int32:
		return n.appendInt(out, int64(v.Int32()), uint64(v.Uint32())), nil
	case pq.Int64:
		return n.appendInt(out, v.Int64(), v.Uint64()), nil
	case pq.Int96: // nanoseconds into a Julian day
		const unixEpoch = 2440588
		days := int64(int32(v.Int96()[2])) - unixEpoch
		return appendTime(out, time.Unix(days*86400, v.Int96().Int64()), time.RFC3339Nano), nil
	case pq.Float:
		return appendFloat(out, float64(v.Float()), 32), nil
	case pq.Double:
		return appendFloat(out, v.Double(), 64), nil
	case pq.ByteArray, pq.FixedLenByteArray:
		return n.appendBytes(out, v.ByteArray(), v.Kind() == pq.FixedLenByteArray)
	}
	return append(out, "null"...), nil
}

func (n *node) appendBytes(out, value []byte, fixed bool) ([]byte, error) {
	switch t := n.logical.(type) {
	case *format.DecimalType:
		if len(value) == 0 || len(value) > 64 {
			return out, fmt.Errorf("a decimal has %d bytes", len(value))
		}
		units := new(big.Int).SetBytes(value)
		if value[0] >= 0x80 { // two's complement
			units.Sub(units, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		return appendDecimal(out, units.String(), int(t.Scale)), nil
	case *format.UUIDType:
		return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, value[:4], value[4:6], value[6:8], value[8:10], value[10:]), nil
	case *format.Float16Type:
		return appendFloat(out, float16(binary.LittleEndian.Uint16(value)), 32), nil
	case *format.StringType, *format.EnumType, *format.JsonType:
		if !utf8.Valid(value) {
			return out, errors.New("a string is not valid UTF-8")
		}
		return appendString(out, value), nil
	}
	if !fixed && utf8.Valid(value) { // older writers do not mark text
		return appendString(out, value), nil
	}
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), value), '"'), nil
}

func (n *node) appendInt(out []byte, v int64, unsigned uint64) []byte {
	switch t := n.logical.(type) {
	case *format.DecimalType:
		return appendDecimal(out, strconv.FormatInt(v, 10), int(t.Scale))
	case *format.DateType:
		return appendTime(out, time.Unix(v*86400, 0), time.DateOnly)
	case *format.TimeType:
		return appendTime(out, sinceEpoch(v, t.Unit), "15:04:05.999999999")
	case *format.TimestampType:
		if t.IsAdjustedToUTC {
			return appendTime(out, sinceEpoch(v, t.Unit), time.RFC3339Nano)
		}
		return appendTime(out, sinceEpoch(v, t.Unit), "2006-01-02T15:04:05.999999999")
	case *format.IntType:
		if !t.IsSigned {
			return strconv.AppendUint(out, unsigned, 10)
		}
	}
	return strconv.AppendInt(out, v, 10)
}

func sinceEpoch(v int64, unit format.TimeUnit) time.Time {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return time.UnixMilli(v)
	case *format.MicroSeconds:
		return time.UnixMicro(v)
	}
	return time.Unix(0, v)
}

func appendTime(out []byte, t time.Time, layout string) []byte {
	return append(t.UTC().AppendFormat(append(out, '"'), layout), '"')
}

// appendDecimal writes units / 10^scale with every one of its places.
func appendDecimal(out []byte, units string, scale int) []byte {
	if units[0] == '-' {
		out, units = append(out, '-'), units[1:]
	}
	if scale == 0 {
		return append(out, units...)
	}
	if len(units) <= scale {
		units = strings.Repeat("0", scale+1-len(units)) + units
	}
	point := len(units) - scale
	return append(append(append(out, units[:point]...), '.'), units[point:]...)
}

// appendFloat writes the shortest digits that give f back. What JSON has no
// number for becomes a string, so that it cannot pass for an absent amount.
func appendFloat(out []byte, f float64, size int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return strconv.AppendQuote(out, strconv.FormatFloat(f, 'g', -1, size))
	}
	if abs := math.Abs(f); abs != 0 && (abs < 1e-6 || abs >= 1e21) {
		return strconv.AppendFloat(out, f, 'e', -1, size)
	}
	return strconv.AppendFloat(out, f, 'f', -1, size)
}

func float16(bits uint16) float64 {
	exponent, fraction := int(bits>>10&31), float64(bits&1023)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 31 && fraction == 0:
		f = math.Inf(1)
	case exponent == 31:
		f = math.NaN()
	}
	if bits>>15 == 1 {
		return -f
	}
	return f
}

// appendString quotes valid UTF-8.
func appendString(out, text []byte) []byte {
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			out = append(out, c)
		}
	}
	return append(out, '"')
}
