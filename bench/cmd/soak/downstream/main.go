// Downstream is a replica that echoes IDs, spoils some of its responses, and
// notes each POST that it accepts in a journal that outlives it.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/bench/cmd/soak/internal/echo"
)

type replica struct {
	seed    uint64
	journal *os.File
	served  atomic.Uint64
}

func main() {
	addr := flag.String("addr", "127.0.0.1:0", "where to listen")
	protocol := flag.String("protocol", "plain", "plain, tls or http2; the last two read cert.pem and key.pem")
	seed := flag.Uint64("seed", 1, "decides which responses are spoiled, and how")
	journalPath := flag.String("journal", "journal", "the file to which each POST's ID is added")
	flag.Parse()

	journal, err := os.OpenFile(*journalPath, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		log.Fatal(err)
	}
	p := &replica{seed: *seed, journal: journal}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /items/{id}", p.get(encodeItem))
	routes.HandleFunc("GET /streams/{id}", p.get(echo.Stream))
	routes.HandleFunc("POST /items", p.post)

	server := &http.Server{Addr: *addr, Handler: authenticate(routes), Protocols: new(http.Protocols)}
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.Protocols.SetHTTP1(*protocol != "http2")
	server.Protocols.SetHTTP2(*protocol == "http2")
	if *protocol == "plain" {
		log.Fatal(server.ListenAndServe())
	}
	log.Fatal(server.ListenAndServeTLS("cert.pem", "key.pem"))
}

func authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issued, err := strconv.ParseFloat(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), 64)
		live := err == nil && time.Since(time.UnixMilli(int64(issued*1000))) < echo.TokenLife
		if !live && r.Header.Get("X-Api-Key") != echo.APIKey {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func encodeItem(id int) []byte { return fmt.Appendf(nil, `{"id":%d}`, id) }

func (p *replica) get(body func(id int) []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		id, err := strconv.Atoi(r.PathValue("id"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		p.respond(w, r, body(id))
	}
}

// post writes the journal before any fault, so that a repeat after one shows.
func (p *replica) post(w http.ResponseWriter, r *http.Request) {
	var item echo.Item
	if err := json.NewDecoder(r.Body).Decode(&item); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if _, err := fmt.Fprintln(p.journal, item.ID); err != nil {
		log.Fatal(err)
	}
	p.respond(w, r, encodeItem(item.ID))
}
