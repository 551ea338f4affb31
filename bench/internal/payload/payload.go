// Package payload holds the documents that every server under test handles.
// They are the same on every run.
package payload

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"
)

// Envelope wraps the body of every response.
type Envelope[T any] struct {
	Data T `json:"data"`
}

// Wrap puts data in the envelope.
func Wrap[T any](data T) Envelope[T] { return Envelope[T]{data} }

// Receipt is the downstream's response to an Order.
type Receipt struct {
	ID     int64  `json:"id"`
	Status string `json:"status"`
}

// Greeting is the small object of the json workload.
type Greeting struct {
	Message string `json:"message"`
}

// Hello returns the greeting that servers answer with.
func Hello() Greeting { return Greeting{Message: "Hello, World!"} }

// KeySet is a JSON Web Key Set.
type KeySet struct {
	Keys []Key `json:"keys"`
}

// Key is a public RSA key.
type Key struct {
	Type      string `json:"kty"`
	ID        string `json:"kid"`
	Use       string `json:"use"`
	Algorithm string `json:"alg"`
	Modulus   string `json:"n"`
	Exponent  string `json:"e"`
}

// Keys returns a set of n 2048-bit keys. Each encodes to about 415 bytes.
func Keys(n int) KeySet {
	random := rand.NewChaCha8([32]byte{})
	set := KeySet{Keys: make([]Key, n)}
	for i := range set.Keys {
		modulus := make([]byte, 256)
		_, _ = random.Read(modulus) // never fails
		set.Keys[i] = Key{"RSA", fmt.Sprintf("key-%d", i), "sig", "RS256", base64.RawURLEncoding.EncodeToString(modulus), "AQAB"}
	}
	return set
}

// Order mixes the kinds of field that business documents have.
type Order struct {
	ID       int64             `json:"id"`
	Customer Customer          `json:"customer"`
	Placed   time.Time         `json:"placed"`
	Paid     bool              `json:"paid"`
	Note     string            `json:"note,omitempty"`
	Labels   map[string]string `json:"labels"`
	Items    []Item            `json:"items"`
}

// Customer placed an Order.
type Customer struct {
	Name    string `json:"name"`
	Email   string `json:"email"`
	Address string `json:"address"`
}

// Item is a line of an Order.
type Item struct {
	SKU      string   `json:"sku"`
	Title    string   `json:"title"`
	Quantity int      `json:"quantity"`
	Price    float64  `json:"price"`
	Tags     []string `json:"tags"`
}

// NewOrder returns an order of 2 KB.
func NewOrder() Order {
	items := make([]Item, 14)
	for i := range items {
		items[i] = Item{fmt.Sprintf("SKU-%06d", i), "Stainless steel bottle, 750 ml, blue", 1 + i%3, float64(1999+i*125) / 100, []string{"kitchen", "outdoor"}}
	}
	return Order{
		ID:       7_000_000,
		Customer: Customer{"Zoë Müller", "zoe@example.com", "12 Harbour Road\nBristol BS1 4QA"},
		Placed:   time.Date(2026, time.March, 4, 12, 0, 0, 0, time.UTC),
		Paid:     true,
		Note:     "Leave with the neighbour",
		Labels:   map[string]string{"channel": "web", "region": "eu-west"},
		Items:    items,
	}
}

// Encode returns one of this package's documents as JSON.
func Encode(document any) []byte {
	encoded, err := json.Marshal(document)
	if err != nil {
		panic(err)
	}
	return encoded
}
