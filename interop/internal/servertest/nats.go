package servertest

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testport"
)

// NATS is nats-server with JetStream, in this process. It keeps its port and data across a restart.
type NATS struct {
	t       *testing.T
	options server.Options
	running *server.Server
}

// StartNATS runs a server on loopback until the test ends.
func StartNATS(t *testing.T, options server.Options) *NATS {
	port, release, err := testport.Reserve()
	require.NoError(t, err)
	t.Cleanup(release)
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", port, true, t.TempDir(), true
	s := &NATS{t: t, options: options}
	s.Start()
	t.Cleanup(s.Stop)
	return s
}

// URL returns the server's address, with the scheme nats even if it has TLS.
func (s *NATS) URL() string { return fmt.Sprint("nats://127.0.0.1:", s.options.Port) }

// Start starts a server that was stopped.
func (s *NATS) Start() {
	options := s.options // the server changes its options
	var err error
	s.running, err = server.NewServer(&options)
	require.NoError(s.t, err)
	s.running.Start()
	require.True(s.t, s.running.ReadyForConnections(time.Minute), "nats-server did not start")
}

// Stop shuts the server down cleanly.
func (s *NATS) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}
