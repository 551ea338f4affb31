package wsconn

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestFramesAreFollowedHoweverTheyAreSplit(t *testing.T) {
	frames := [][]byte{
		[]byte(emptyPing),
		[]byte(emptyPongHead + "mask"),
		append([]byte{0x82, 125}, make([]byte, 125)...),
		append([]byte{0x82, 0x80 | 126, 1, 0}, make([]byte, 4+256)...),
		append(binary.BigEndian.AppendUint64([]byte{0x82, 127}, 1<<16), make([]byte, 1<<16)...),
	}
	for _, size := range []int{1, 3, 7, 1 << 20} {
		var tracker frameTracker
		for i, frame := range frames {
			left := len(frame)
			for piece := range slices.Chunk(frame, size) {
				tracker.advance(piece)
				left -= len(piece)
				if tracker.betweenFrames() != (left == 0) {
					t.Fatalf("frame %d, in pieces of %d: wrong with %d bytes left", i, size, left)
				}
			}
		}
	}
}

func TestNoPingIsSentInsideAFrame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, peer := net.Pipe()
		socket := newSocket(conn, nil, Options{WriteTimeout: time.Minute, OnDrop: func() {}})
		go func() {
			_, _ = socket.Write([]byte("\x81\x02h"))
			time.Sleep(time.Hour + time.Second)
			_, _ = socket.Write([]byte("i"))
		}()
		if got, _ := io.ReadAll(peer); string(got) != "\x81\x02hi"+emptyPing+emptyPing {
			t.Errorf("the peer got %q", got)
		}
	})
}

func TestReadingAheadDiscardsOnlyPongs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pong, head = emptyPongHead + "mask", "\x82\x86mask"
		conn, peer := net.Pipe()
		socket := newSocket(conn, nil, Options{WriteTimeout: time.Minute, OnDrop: func() {}})
		defer socket.Close()
		go func() {
			defer peer.Close()
			_, _ = peer.Read(make([]byte, len(emptyPing)))
			for _, piece := range []string{pong, head, pong, pong} { // the second pong is a payload
				_, _ = peer.Write([]byte(piece))
			}
		}()
		time.Sleep(pingInterval + time.Second)
		if got, err := io.ReadAll(socket); err != nil || !bytes.Equal(got, []byte(head+pong)) {
			t.Errorf("read %q, %v", got, err)
		}
	})
}
