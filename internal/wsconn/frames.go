package wsconn

import "encoding/binary"

// The frames of RFC 6455, section 5.2, with no payload.
const (
	emptyPing     = "\x89\x00"
	heartbeat     = "\x8a\x00" // a pong that was not asked for, and gets no answer
	emptyPongHead = "\x8a\x80" // a client's four-byte mask follows
	emptyPongSize = len(emptyPongHead) + 4
)

// A frameTracker finds where frames end in one direction of a connection.
type frameTracker struct {
	header    []byte // of the next frame, until it gives the length
	remaining uint64 // bytes of the present frame
}

func (f *frameTracker) betweenFrames() bool { return len(f.header) == 0 && f.remaining == 0 }

func (f *frameTracker) advance(p []byte) {
	for len(p) > 0 {
		if f.remaining > 0 {
			n := min(f.remaining, uint64(len(p)))
			f.remaining, p = f.remaining-n, p[n:]
			continue
		}
		f.header, p = append(f.header, p[0]), p[1:]
		if size, ok := sizeAfter(f.header); ok {
			f.header, f.remaining = f.header[:0], size
		}
	}
}

// sizeAfter returns the size of the mask and payload, if header ends with their length.
func sizeAfter(header []byte) (size uint64, ok bool) {
	if len(header) < 2 {
		return 0, false
	}
	maskSize, length := uint64(header[1]>>7)*4, uint64(header[1]&0x7f)
	switch {
	case length < 126:
		return maskSize + length, true
	case length == 126 && len(header) == 4:
		return maskSize + uint64(binary.BigEndian.Uint16(header[2:])), true
	case len(header) == 10:
		return maskSize + binary.BigEndian.Uint64(header[2:]), true
	}
	return 0, false
}
