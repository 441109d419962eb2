package robots

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"

	"github.com/polite/polite/internal/places"
)

const (
	chunkBytes = 64 << 10
	roomChunks = 256
)

// A Room bounds the memory of the files that are being read and compiled.
//
// A file takes room for the bytes that have arrived, so a host that stalls holds
// little of it. If all who are reading have only part of their files and the
// room is full, one of them may overdraw it, so that some file always gets finished.
type Room struct {
	chunks, overdraft *places.Places
	arrivals          atomic.Int64
}

// NewRoom returns an empty Room.
func NewRoom() *Room { return &Room{chunks: places.New(roomChunks), overdraft: places.New(1)} }

// A Share is the room that one file takes. One goroutine uses it.
type Share struct {
	room      *Room
	claim     places.Claim
	wake      chan struct{}
	tickets   []*places.Ticket
	overdraws bool
}

// NewShare returns a Share that holds nothing yet.
func (r *Room) NewShare() *Share { return &Share{room: r} }

// Release gives all of s back.
func (s *Share) Release() {
	for _, t := range s.tickets {
		t.Return()
	}
	*s = Share{room: s.room}
}

// A Clock is a time limit that is stopped while a fetch waits for a place or for room.
type Clock interface {
	Stop()
	Resume()
	// Resumed returns when it last began to run.
	Resumed() time.Time
}

// read returns at most limit bytes of a file, without a line that was cut. It first releases what s held. Clock may be nil.
func (s *Share) read(r io.Reader, limit int64, clock Clock) ([]byte, error) {
	s.Release()
	file := bytes.NewBuffer([]byte{})
	// The first chunk is free, and one more byte shows whether the file goes on.
	for size := int64(chunkBytes + 1); ; size = chunkBytes {
		want := min(size, limit+1-int64(file.Len()))
		if n, err := file.ReadFrom(io.LimitReader(r, want)); err != nil || n < want {
			return file.Bytes(), err
		}
		if int64(file.Len()) > limit {
			return withoutCutLine(file.Bytes()), nil
		}
		s.grow(clock)
	}
}

// grow waits for room for one more chunk. The oldest reader gets it first.
func (s *Share) grow(clock Clock) {
	if s.overdraws {
		return
	}
	if s.wake == nil {
		s.wake = make(chan struct{}, 1)
		s.claim = places.Claim{Rank: s.room.arrivals.Add(1), Wake: s.wake}
	}
	chunk := s.room.chunks.Ask(s.claim)
	if s.tickets = append(s.tickets, chunk); chunk.IsHeld() {
		return
	}
	if clock != nil {
		clock.Stop()
		defer clock.Resume()
	}
	overdraft := s.room.overdraft.Ask(s.claim)
	for !chunk.IsHeld() && !overdraft.IsHeld() {
		<-s.wake
	}
	if chunk.IsHeld() {
		overdraft.Return()
		return
	}
	chunk.Return()
	s.tickets, s.overdraws = append(s.tickets, overdraft), true
}
