package main

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/service"
)

// A message can arrive twice, so each step here is safe to repeat: a call has a
// key made from the order's ID, and an update names the status that it expects.

type payment struct {
	Order string `json:"order"`
	Cents int64  `json:"cents"`
}

func (s *shop) charge(job *zero.Job, msg *pubsub.Message) error {
	var order Order
	if err := msg.Bind(&order); err != nil {
		return err
	}
	err := job.GetService("payments").Post(job, "/charges", payment{order.ID, order.Cents}, nil,
		service.Header("Idempotency-Key", "charge-"+order.ID))
	if refusal, ok := errors.AsType[*service.StatusError](err); ok && refusal.StatusCode == http.StatusPaymentRequired {
		_, err = s.db.ExecContext(job, "update orders set status = 'declined' where id = $1 and status = 'new'", order.ID)
		return err
	}
	if err != nil {
		return err // the message is tried again
	}

	invoice := fmt.Sprintf("Order %s\n%d x %s\nPaid: %d cents\n", order.ID, order.Quantity, order.SKU, order.Cents)
	if _, err := s.files.Put(job, invoiceName(order), strings.NewReader(invoice)); err != nil {
		return err
	}
	order.Status = "paid"
	return s.execAndPublish(job, "paid", order, "update orders set status = 'paid' where id = $1 and status = 'new'", order.ID)
}

func invoiceName(order Order) string { return "invoices/" + order.ID + ".txt" }

type parcel struct {
	Order    string `json:"order"`
	SKU      string `json:"sku"`
	Quantity int64  `json:"quantity"`
}

func (s *shop) ship(job *zero.Job, msg *pubsub.Message) error {
	var order Order
	if err := msg.Bind(&order); err != nil {
		return err
	}
	err := job.GetService("shipping").Post(job, "/parcels", parcel{order.ID, order.SKU, order.Quantity}, nil,
		service.Header("Idempotency-Key", "ship-"+order.ID))
	if err != nil {
		return err
	}
	_, err = s.db.ExecContext(job, "update orders set status = 'shipped' where id = $1 and status = 'paid'", order.ID)
	return err
}
