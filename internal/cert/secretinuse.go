package cert

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonSecretInUse means that another Certificate holds the Secret, or an issuer's key is in it.
const ReasonSecretInUse = "SecretInUse"

// claimSecret fails unless this is the Certificate that the Secret names or, failing that, the oldest that wants it.
func (p *pass) claimSecret(ctx context.Context) error {
	var list certmanager.CertificateList
	if err := p.cache.List(ctx, &list, client.InNamespace(p.key.Namespace), client.MatchingFields{bySecret: p.certificate.Spec.SecretName}); err != nil {
		return err
	}
	candidates := slices.DeleteFunc(list.Items, func(c certmanager.Certificate) bool { return c.Name == p.key.Name })
	candidates = append(candidates, *p.certificate)
	holder := tlssecret.CertificateName(p.secret)
	if !slices.ContainsFunc(candidates, func(c certmanager.Certificate) bool { return c.Name == holder }) {
		holder = slices.MinFunc(candidates, func(a, b certmanager.Certificate) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		}).Name
	}
	if holder == p.key.Name {
		return nil
	}
	p.reader.Need(certmanager.KindCertificate, work.Key{Namespace: p.key.Namespace, Name: holder})
	return fault.NeedsPerson(ReasonSecretInUse, "the Certificate %s holds the Secret %s; give this one another secretName", holder, p.certificate.Spec.SecretName)
}

// protectIssuerKeys fails if a new pair would take the place of an issuer's key.
func (p *pass) protectIssuerKeys(ctx context.Context) error {
	var local certmanager.IssuerList
	var global certmanager.ClusterIssuerList
	err := p.cache.List(ctx, &local, client.InNamespace(p.key.Namespace))
	// If ClusterIssuers cannot be listed, only a Certificate that would overwrite someone else's Secret has to wait for them.
	overwrites := p.secret != nil && tlssecret.CertificateName(p.secret) != p.key.Name && p.cluster.Env.Namespace == ""
	if p.key.Namespace == p.options.ClusterNamespace && (overwrites || p.cache.IsListed(&certmanager.ClusterIssuer{})) {
		err = cmp.Or(err, p.cache.List(ctx, &global))
	}
	for _, i := range local.Items {
		err = cmp.Or(err, p.protectKeyOf(certmanager.KindIssuer, &i, i.Spec))
	}
	for _, i := range global.Items {
		err = cmp.Or(err, p.protectKeyOf(certmanager.KindClusterIssuer, &i, i.Spec))
	}
	return err
}

func (p *pass) protectKeyOf(kind string, issuer client.Object, spec certmanager.IssuerSpec) error {
	name, inUse := p.certificate.Spec.SecretName, false
	switch {
	case spec.ACME != nil:
		// Where cert-manager has already put the certificate there, refusing would only end its renewals.
		ref := spec.ACME.PrivateKeySecretRef
		serving := p.held != nil && !p.held.Stamp.Temporary && tlssecret.CertificateName(p.secret) == p.key.Name
		inUse = ref.Name == name && (ref.Key == "" || ref.Key == corev1.TLSPrivateKeyKey) && !serving
	case spec.CA != nil:
		inUse = spec.CA.SecretName == name && p.held != nil && p.held.Leaf().IsCA && !p.certificate.Spec.IsCA
	}
	if !inUse {
		return nil
	}
	p.reader.Need(certmanager.KindIssuer, client.ObjectKeyFromObject(issuer))
	return fault.NeedsPerson(ReasonSecretInUse, "the Secret %s holds the key of the %s %s; give this Certificate another secretName", name, kind, issuer.GetName())
}
