package parquet_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	oracle "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/input/parquet"
)

func init() { _ = flag.Set("rapid.seed", "1") } // a seed on the command line still wins

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write[T any](rows []T, options ...oracle.WriterOption) []byte {
	var b bytes.Buffer
	w := oracle.NewGenericWriter[T](&b, options...)
	for batch := range slices.Chunk(rows, 5) { // pages end only between batches
		must(w.Write(batch))
	}
	must(0, w.Close())
	return b.Bytes()
}

// read returns at most 1,000 rows, from the given one on.
func read(file []byte, skip int64) (rows []string, err error) {
	r, err := parquet.Open(bytes.NewReader(file), int64(len(file)), 1<<16)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	err = r.Skip(skip)
	for err == nil && len(rows) < 1000 {
		var row []byte
		if row, err = r.Next(nil); err == nil {
			rows = append(rows, string(row))
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return rows, err
}

type part struct {
	N    *int32   `parquet:"n,optional" json:"n"`
	Tags []string `parquet:"tags" json:"tags"`
}

// everything has each encoding, and each way to nest.
type everything struct {
	Plain  string           `parquet:"plain,plain" json:"plain"`
	Length string           `parquet:"length" json:"length"`
	Prefix string           `parquet:"prefix,delta" json:"prefix"`
	Dict   *string          `parquet:"dict,optional,dict" json:"dict"`
	Wide   int64            `parquet:"wide,delta" json:"wide"`
	Narrow int32            `parquet:"narrow,delta" json:"narrow"`
	Coded  uint64           `parquet:"coded,dict" json:"coded"`
	Split  float64          `parquet:"split,split" json:"split"`
	Flag   bool             `parquet:"flag" json:"flag"`
	One    *part            `parquet:"one,optional" json:"one"`
	Many   []part           `parquet:"many,list" json:"many"`
	Map    map[string]int32 `parquet:"map" json:"map"`
}

var everythings = rapid.Custom(func(t *rapid.T) everything {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("aaé\"\\\n")), 0, 4, -1)
	parts := rapid.Custom(func(t *rapid.T) part {
		return part{rapid.Ptr(rapid.Int32(), true).Draw(t, "n"), append([]string{}, rapid.SliceOfN(text, 0, 2).Draw(t, "tags")...)}
	})
	return everything{
		text.Draw(t, "plain"), text.Draw(t, "length"), text.Draw(t, "prefix"), rapid.Ptr(text, true).Draw(t, "dict"),
		rapid.Int64().Draw(t, "wide"), rapid.Int32().Draw(t, "narrow"), rapid.Uint64().Draw(t, "coded"),
		rapid.Float64().Draw(t, "split"), rapid.Bool().Draw(t, "flag"), rapid.Ptr(parts, true).Draw(t, "one"),
		append([]part{}, rapid.SliceOfN(parts, 0, 3).Draw(t, "many")...), rapid.MapOfN(text, rapid.Int32(), 0, 2).Draw(t, "map"),
	}
})

var codecs = []compress.Codec{&oracle.Uncompressed, &oracle.Snappy, &oracle.Gzip, &oracle.Zstd, &oracle.Lz4Raw, &oracle.Brotli}

func wantRows(t rapid.TB, file []byte, rows []everything, skip int) {
	got, err := read(file, int64(skip))
	if err != nil || len(got) != len(rows)-skip {
		t.Fatalf("got %d rows, %v; want %d", len(got), err, len(rows)-skip)
	}
	for i, row := range got {
		var back everything
		must(0, json.Unmarshal([]byte(row), &back))
		if want := must(json.Marshal(rows[skip+i])); !bytes.Equal(must(json.Marshal(back)), want) {
			t.Fatalf("row %d: got %s, want %s", skip+i, row, want)
		}
	}
}

func TestRowsAreWhatAnotherLibraryWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.SliceOfN(everythings, 0, 12).Draw(t, "rows")
		file := write(rows, oracle.DataPageVersion(rapid.IntRange(1, 2).Draw(t, "version")),
			oracle.PageBufferSize(rapid.IntRange(16, 256).Draw(t, "page")), oracle.MaxRowsPerRowGroup(rapid.Int64Range(3, 12).Draw(t, "group")))
		wantRows(t, file, rows, rapid.IntRange(0, len(rows)).Draw(t, "skip"))
	})
}

func TestEveryCodec(t *testing.T) {
	rows := make([]everything, 300) // several blocks of deltas
	for i := range rows {
		rows[i] = everythings.Example(i)
	}
	for i, codec := range codecs {
		t.Run(codec.String(), func(t *testing.T) {
			wantRows(t, write(rows, oracle.Compression(codec), oracle.DataPageVersion(1+i%2)), rows, 0)
		})
	}
}

func TestLogicalTypes(t *testing.T) {
	type row struct {
		Small int32            `parquet:"small,decimal(2:9)"`
		Big   [9]byte          `parquet:"big,decimal(2:20)"`
		Day   int32            `parquet:"day,date"`
		At    time.Time        `parquet:"at,timestamp(microsecond)"`
		Local int64            `parquet:"local,timestamp(millisecond:local)"`
		Clock int32            `parquet:"clock,time(millisecond)"`
		Old   deprecated.Int96 `parquet:"old"`
		UUID  [16]byte         `parquet:"uuid,uuid"`
		Bytes []byte           `parquet:"bytes"`
		Float float32          `parquet:"float"`
		NaN   float64          `parquet:"nan"`
		Map   map[int32]bool   `parquet:"map"`
	}
	got := must(read(write([]row{{
		-5, [9]byte{0xff}, 19000, time.Date(1960, 1, 2, 3, 4, 5, 6000, time.UTC), 1500, 3_600_001, deprecated.Int96{1e9, 0, 2440589},
		[16]byte{0: 0xab, 15: 1}, []byte{0xff}, 0.1, math.NaN(), map[int32]bool{7: true},
	}}), 0))
	want := `{"small":-0.05,"big":-184467440737095516.16,"day":"2022-01-08","at":"1960-01-02T03:04:05.000006Z","local":"1970-01-01T00:00:01.5",` +
		`"clock":"01:00:00.001","old":"1970-01-02T00:00:01Z","uuid":"ab000000-0000-0000-0000-000000000001","bytes":"/w==","float":0.1,"nan":"NaN","map":{"7":true}}`
	if got[0] != want {
		t.Errorf("got  %s\nwant %s", got[0], want)
	}
}

// forge makes a file of one row, whose columns of integers all have the given page.
func forge(columns int, codec format.CompressionCodec, size, values int32, page []byte, change func(*format.FileMetaData)) []byte {
	header := format.PageHeader{UncompressedPageSize: size, CompressedPageSize: int32(len(page))}
	header.DataPageHeader = thrift.New(format.DataPageHeader{NumValues: values, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE})
	chunk := append(must(thrift.Marshal(new(thrift.CompactProtocol), &header)), page...)
	meta := format.FileMetaData{NumRows: 1, RowGroups: []format.RowGroup{{NumRows: 1}}}
	meta.Schema = append(meta.Schema, format.SchemaElement{Name: "root", NumChildren: thrift.New(int32(columns))})
	for i := range columns {
		meta.Schema = append(meta.Schema, format.SchemaElement{Name: fmt.Sprint("c", i), Type: thrift.New(format.Int32)})
		meta.RowGroups[0].Columns = append(meta.RowGroups[0].Columns, format.ColumnChunk{MetaData: format.ColumnMetaData{
			Type: format.Int32, Codec: codec, NumValues: int64(values), DataPageOffset: 4, TotalCompressedSize: int64(len(chunk)),
		}})
	}
	change(&meta)
	return withFooter(chunk, must(thrift.Marshal(new(thrift.CompactProtocol), &meta)))
}

func withFooter(pages, footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(slices.Concat([]byte("PAR1"), pages, footer), uint32(len(footer))), "PAR1"...)
}

func TestWhatAFileClaimsIsNotBelieved(t *testing.T) {
	seven, asIs := []byte{7, 0, 0, 0}, func(*format.FileMetaData) {}
	if got := must(read(forge(1, 0, 4, 1, seven, asIs), 0)); got[0] != `{"c0":7}` {
		t.Fatalf("the honest file gave %s", got)
	}
	zeros := make([]byte, 1<<20)
	run := func(value byte) []byte { return []byte{6, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff, 0x0f, value} }
	endlessList := slices.Concat([]byte{8, 0, 0, 0, 2, 0}, run(1)[4:], run(1), zeros)
	for want, files := range map[string][][]byte{
		"larger than 16 MiB":         {forge(1, format.Zstd, math.MaxInt32, 1, seven, asIs)},
		"32 MiB together":            {forge(40, format.Zstd, 1<<20, 1, must(oracle.Zstd.Encode(nil, zeros)), asIs)},
		"metadata is larger":         {withFooter(nil, make([]byte, parquet.MaxFooterBytes+1))},
		"more than 4096 columns":     {withFooter(nil, append([]byte{0x29, 0xfc, 0x80, 0x80, 0x40}, zeros...))},
		"past the end":               {withFooter(nil, []byte{0x49, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07})},
		"metadata is malformed":      {withFooter(nil, bytes.Repeat([]byte{0x1c}, 1<<16)), withFooter(nil, bytes.Repeat([]byte{0x19}, 1<<16))},
		"do not agree":               {forge(1, 0, 4, math.MaxInt32, seven, asIs), forge(1, 0, 4, 1, seven, func(m *format.FileMetaData) { m.NumRows, m.RowGroups[0].NumRows = 2, 2 })},
		"declares 5 rows":            {forge(1, 0, 4, 1, seven, func(m *format.FileMetaData) { m.NumRows = 5 })},
		"outside the file":           {forge(1, 0, 4, 1, seven, func(m *format.FileMetaData) { m.RowGroups[0].Columns[0].MetaData.TotalCompressedSize = 1 << 40 })},
		"schema is malformed":        {forge(1, 0, 4, 1, seven, func(m *format.FileMetaData) { m.Schema[0].NumChildren.V = math.MaxInt32 })},
		"row is too large":           {forge(1, 0, int32(len(endlessList)), math.MaxInt32, endlessList, func(m *format.FileMetaData) { m.Schema[1].RepetitionType = thrift.New(format.Repeated) })},
		"fails its checksum":         {bytes.Replace(write([]struct{ A string }{{"xxxx"}}, oracle.DataPageStatistics(false)), []byte("xxxx"), []byte("xxxy"), 1)},
		"not supported: compression": {forge(1, format.LZO, 4, 1, seven, asIs)},
	} {
		for _, file := range files {
			if rows, err := read(file, 0); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %d rows, %v; want %q", len(rows), err, want)
			}
		}
	}
	for _, codec := range codecs[1:] {
		if _, err := read(forge(1, codec.CompressionCodec(), 4, 1, must(codec.Encode(nil, zeros)), asIs), 0); err == nil {
			t.Errorf("%s: a page that expands past its declared size was read", codec)
		}
	}
}

// FuzzRead ignores checksums, which would stop a mutation before the decoders.
func FuzzRead(f *testing.F) {
	rows := []everything{everythings.Example(1), everythings.Example(2), everythings.Example(3)}
	for version := 1; version <= 2; version++ {
		f.Add(withoutChecksums(write(rows, oracle.DataPageVersion(version))))
	}
	f.Add(forge(2, format.Snappy, 4, 1, must(oracle.Snappy.Encode(nil, []byte{7, 0, 0, 0})), func(*format.FileMetaData) {}))
	f.Fuzz(func(t *testing.T, file []byte) {
		rows, _ := read(file, 0)
		for _, row := range rows {
			if !json.Valid([]byte(row)) || row[0] != '{' {
				t.Fatalf("not a JSON object: %s", row)
			}
		}
	})
}

// withoutChecksums sets each page's checksum to 0, in as many bytes as it had.
func withoutChecksums(file []byte) []byte {
	end := len(file) - 8 - int(binary.LittleEndian.Uint32(file[len(file)-8:]))
	for at := 4; at < end; {
		var header format.PageHeader
		r := new(thrift.CompactProtocol).NewReaderFromBytes(file[at:])
		if thrift.NewDecoder(r).Decode(&header) != nil {
			break // the page indexes follow the pages
		}
		if crc := binary.AppendVarint(nil, int64(header.CRC)); header.CRC != 0 {
			copy(file[at+bytes.Index(file[at:], crc):], append(bytes.Repeat([]byte{0x80}, len(crc)-1), 0))
		}
		at += r.BytesRead() + int(header.CompressedPageSize)
	}
	return file
}
