package main

import (
	"context"
	"net/http"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/service"
)

// A Product is what the catalogue service lists.
type Product struct {
	SKU   string `json:"sku"`
	Cents int64  `json:"cents,omitzero"`
}

// staples are shown, with no prices, while the catalogue is down.
var staples = []Product{{SKU: "tea"}, {SKU: "coffee"}}

var errUnknownProduct = zero.NewError(http.StatusUnprocessableEntity, "the request is not valid").
	WithFields(zero.FieldError{Field: "sku", Message: "is not in the catalogue"})

func (s *shop) listProducts(ctx *zero.Context, _ struct{}) ([]Product, error) {
	products, err := s.products(ctx)
	if service.IsUnavailable(err) {
		return staples, nil
	}
	return products, err
}

// priceOf has no fallback: it is better to refuse an order than to guess its price.
func (s *shop) priceOf(ctx *zero.Context, sku string) (cents int64, err error) {
	products, err := s.products(ctx)
	if err != nil {
		return 0, err
	}
	for _, product := range products {
		if product.SKU == sku {
			return product.Cents, nil
		}
	}
	return 0, errUnknownProduct
}

func (s *shop) products(ctx *zero.Context) ([]Product, error) {
	catalogue := ctx.GetService("catalogue")
	return kv.Cached(ctx, s.store, "products", time.Minute, func(ctx context.Context) (products []Product, err error) {
		err = catalogue.Get(ctx, "/products", &products)
		return products, err
	})
}
