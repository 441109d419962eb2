package sitemap

import (
	"bufio"
	"bytes"
	"compress/flate"
	"io"
)

// A spool holds one file in memory until it is read again. It compresses the
// file, which is mostly repetition, and so needs far less than its entries would.
type spool struct {
	packer *flate.Writer
	batch  *bufio.Writer
	chunks chunks
}

// reset drops what the spool holds. It comes before the first Write.
func (s *spool) reset() {
	if s.packer == nil {
		s.batch = bufio.NewWriterSize(nil, 32<<10)
		s.packer, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	}
	s.chunks = nil
	s.batch.Reset(&s.chunks)
	s.packer.Reset(s.batch)
}

func (s *spool) Write(p []byte) (int, error) { return s.packer.Write(p) }

// replay ends the writing, and returns all that was written. The memory is freed as it is read.
func (s *spool) replay() io.Reader {
	_, _ = s.packer.Close(), s.batch.Flush() // writing to memory can't fail
	packed := io.MultiReader(s.chunks...)
	s.chunks = nil
	return flate.NewReader(packed)
}

// chunks is a buffer that grows without copying, which for a moment would take twice the memory.
type chunks []io.Reader

func (c *chunks) Write(p []byte) (int, error) {
	*c = append(*c, bytes.NewReader(bytes.Clone(p)))
	return len(p), nil
}
