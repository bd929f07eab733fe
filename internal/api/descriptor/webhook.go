package descriptor

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func webhookRow() Descriptor {
	return Descriptor{
		Name: "webhook", For: "Any external-dns webhook provider", TestedAgainst: "A stand-in written from the protocol",
		Caps: webhookCaps, build: buildWebhook, flags: webhookFlags,
		externalDNS: &externalDNS{names: []string{"webhook"}, flags: webhookExternalDNS},
	}
}

func webhookCaps() provider.Caps {
	caps := webhook.Caps(false)
	caps.Types = webhook.CommonTypes()
	return caps
}

func buildWebhook(in buildInput) (provider.Provider, error) {
	w := in.spec.Webhook
	config := webhook.Config{URL: string(w.URL), Zones: in.zones, NoTXT: w.NoTXT}
	for _, text := range w.ExtraTypes {
		t, err := record.ParseType(text)
		if err != nil {
			return nil, err
		}
		config.ExtraTypes = append(config.ExtraTypes, t)
	}
	if w.Timeout != nil {
		config.Timeout = w.Timeout.Duration
	}
	return webhook.New(config)
}

func webhookFlags(fs *pflag.FlagSet) readFlags {
	spec := dnsprovider.Webhook{Timeout: &metav1.Duration{}}
	fs.StringVar((*string)(&spec.URL), "webhook-url", webhook.DefaultURL, "URL of an external-dns webhook provider")
	fs.BoolVar(&spec.NoTXT, "webhook-no-txt", false, "the webhook's backend holds no TXT records, and so no ownership marks")
	fs.Var(flagtype.List(&spec.ExtraTypes, flagtype.Text), "webhook-extra-type", "record type beyond A, AAAA, CNAME, TXT, SRV and NS that the webhook lists, such as MX; repeatable")
	fs.DurationVar(&spec.Timeout.Duration, "webhook-timeout", webhook.DefaultTimeout, "time-out of each request to the webhook; 1m at most")
	return func(c *Config, _ func(string) string) error {
		c.Spec.Webhook = spec.DeepCopy()
		return nil
	}
}

func webhookExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	spec := &dnsprovider.Webhook{}
	read, write := 5*time.Second, 10*time.Second
	flags.Text("webhook-provider-url", (*string)(&spec.URL))
	flags.Duration("webhook-provider-read-timeout", &read)
	flags.Duration("webhook-provider-write-timeout", &write)
	return func(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
		spec.Timeout = &metav1.Duration{Duration: min(cmp.Or(read+write, time.Minute), time.Minute)}
		for _, t := range in.Types {
			if !slices.Contains(webhook.CommonTypes(), t) {
				spec.ExtraTypes = append(spec.ExtraTypes, string(t))
			}
		}
		c.Spec.Webhook = spec
		// With no TTL, the sidecar chooses.
		return ExternalDNSBehaviour{DefaultTTL: record.Some[uint32](0)}, nil
	}
}
