package server

import "time"

// SetHeaderTimeout lets a test on the real clock shorten the write timeout
// alone. It must come before Serve.
func (s *Server) SetHeaderTimeout(timeout time.Duration) { s.http.ReadHeaderTimeout = timeout }
