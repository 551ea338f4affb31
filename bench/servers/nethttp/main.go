// Nethttp is bare net/http and encoding/json: no log, metric, trace or policy.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
)

type server struct {
	peer.Settings
	client *http.Client
}

func main() {
	s := &server{Settings: peer.ReadSettings()}
	s.client = &http.Client{Transport: s.Transport()}

	mux := http.NewServeMux()
	mux.Handle("GET /json", handler(hello))
	mux.Handle("GET /call", handler(s.call))
	mux.Handle("POST /post", handler(s.post))
	for _, path := range []string{"/do", "/client", "/download"} {
		mux.Handle("GET "+path, handler(s.relay))
	}
	if s.StaticDir != "" {
		mux.Handle("GET /assets/", http.FileServer(http.Dir(s.StaticDir)))
	}
	for i := range s.ExtraRoutes {
		mux.Handle(fmt.Sprintf("GET /resource%d/{id}", i), handler(hello))
	}
	log.Fatal(http.ListenAndServe(s.Addr, mux))
}

type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if err := h(w, r); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
}

func hello(w http.ResponseWriter, _ *http.Request) error {
	return json.NewEncoder(w).Encode(payload.Wrap(payload.Hello()))
}

func (s *server) call(w http.ResponseWriter, r *http.Request) error {
	return s.send(r, s.Document, nil, decodeAndAnswer[payload.KeySet](w))
}

func (s *server) post(w http.ResponseWriter, r *http.Request) error {
	var order payload.Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		return err
	}
	return s.send(r, "/orders", bytes.NewReader(payload.Encode(&order)), decodeAndAnswer[payload.Receipt](w))
}

func (s *server) relay(w http.ResponseWriter, r *http.Request) error {
	return s.send(r, s.Document, nil, func(response io.Reader) error {
		_, err := io.Copy(w, response)
		return err
	})
}

func decodeAndAnswer[T any](w io.Writer) func(io.Reader) error {
	return func(response io.Reader) error {
		var out T
		if err := json.NewDecoder(response).Decode(&out); err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(payload.Wrap(out))
	}
}

// send calls path with r's method, and gives the response's body to use.
func (s *server) send(r *http.Request, path string, body io.Reader, use func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(r.Context(), r.Method, s.BaseURL+path, body)
	if err != nil {
		return err
	}
	request.Header.Set("X-Api-Key", s.APIKey)
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return use(response.Body)
}
