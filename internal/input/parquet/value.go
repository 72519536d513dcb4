package parquet

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// appendValue writes a value, as a decoder gives it, in JSON.
func (n *node) appendValue(out, value []byte) ([]byte, error) {
	switch n.physical {
	case typeBoolean:
		return strconv.AppendBool(out, value[0] != 0), nil
	case typeInt32, typeInt64:
		if n.meaning == asUnsigned {
			return strconv.AppendUint(out, little(value), 10), nil
		}
		if n.physical == typeInt32 {
			return n.appendInt(out, int64(int32(little(value)))), nil
		}
		return n.appendInt(out, int64(little(value))), nil
	case typeInt96: // nanoseconds into a Julian day
		const unixEpoch = 2440588
		days := int64(int32(little(value[8:]))) - unixEpoch
		return appendTime(out, time.Unix(days*86400, int64(little(value[:8]))), time.RFC3339Nano), nil
	case typeFloat:
		return appendFloat(out, float64(math.Float32frombits(uint32(little(value)))), 32), nil
	case typeDouble:
		return appendFloat(out, math.Float64frombits(little(value)), 64), nil
	}

	switch {
	case n.meaning == asDecimal:
		if len(value) == 0 || len(value) > 64 {
			return out, errValues
		}
		units := new(big.Int).SetBytes(value)
		if value[0] >= 0x80 { // two's complement
			units.Sub(units, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
		}
		return appendDecimal(out, units.String(), int(n.scale)), nil
	case n.meaning == asUUID:
		return fmt.Appendf(out, `"%x-%x-%x-%x-%x"`, value[:4], value[4:6], value[6:8], value[8:10], value[10:]), nil
	case n.meaning == asFloat16:
		return appendFloat(out, float16(little(value)), 32), nil
	case utf8.Valid(value) && (n.meaning == asText || n.physical == typeBytes): // older writers do not mark text
		return appendString(out, value), nil
	case n.meaning == asText:
		return out, errors.New("a string is not valid UTF-8")
	}
	return append(base64.StdEncoding.AppendEncode(append(out, '"'), value), '"'), nil
}

func (n *node) appendInt(out []byte, v int64) []byte {
	switch n.meaning {
	case asDecimal:
		return appendDecimal(out, strconv.FormatInt(v, 10), int(n.scale))
	case asDate:
		return appendTime(out, time.Unix(v*86400, 0), time.DateOnly)
	case asTime, asTimestamp:
		perSecond := int64(math.Pow10(int(n.scale)))
		t := time.Unix(v/perSecond, v%perSecond*(1e9/perSecond))
		switch {
		case n.meaning == asTime:
			return appendTime(out, t, "15:04:05.999999999")
		case n.local:
			return appendTime(out, t, "2006-01-02T15:04:05.999999999")
		}
		return appendTime(out, t, time.RFC3339Nano)
	default:
		return strconv.AppendInt(out, v, 10)
	}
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

func float16(bits uint64) float64 {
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
