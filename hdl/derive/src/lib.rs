//! The `Bundle` and `Encoded` derives. Use them through `heddle_hdl::prelude`.

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, ext::IdentExt, parse_macro_input, parse_quote};

/// Makes a struct with named fields a bundle of signals, the first field lowest.
#[proc_macro_derive(Bundle)]
pub fn derive_bundle(input: TokenStream) -> TokenStream {
    bundle(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

/// Encodes the variants of a fieldless enum by their discriminants.
#[proc_macro_derive(Encoded)]
pub fn derive_encoded(input: TokenStream) -> TokenStream {
    encoded(parse_macro_input!(input)).unwrap_or_else(Error::into_compile_error).into()
}

fn bundle(mut input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let name = &input.ident;
    let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new_spanned(name, "a bundle must be a struct with named fields"));
    };
    if input.generics.type_params().next().is_some() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: ::core::clone::Clone));
        for syn::Field { ty, .. } in &fields.named {
            bounds.push(parse_quote!(#ty: ::heddle_hdl::Bundle));
        }
    }
    let fields = fields.named.iter().filter_map(|field| field.ident.as_ref()).map(|field| {
        let label = field.unraw().to_string();
        quote!(#field: ::heddle_hdl::Bundle::map_leaves(&self.#field, &path.field(#label), visit))
    });
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    Ok(quote! {
        impl #parameters ::heddle_hdl::Bundle for #name #arguments #bounds {
            fn map_leaves(
                &self,
                path: &::heddle_hdl::LeafPath<'_>,
                visit: &mut ::heddle_hdl::LeafVisitor<'_>,
            ) -> Self {
                Self { #(#fields),* }
            }
        }
    })
}

fn encoded(input: DeriveInput) -> syn::Result<proc_macro2::TokenStream> {
    let name = &input.ident;
    let variants = match &input.data {
        Data::Enum(data) if data.variants.iter().all(|variant| variant.fields.is_empty()) => {
            data.variants.iter().map(|variant| &variant.ident).collect::<Vec<_>>()
        }
        _ => return Err(Error::new_spanned(name, "only an enum without fields can be encoded")),
    };
    let labels = variants.iter().map(|variant| variant.unraw().to_string());
    Ok(quote! {
        impl ::heddle_hdl::Encoded for #name {
            const VARIANTS: &'static [(u64, &'static str)] =
                &[#((Self::#variants as u64, #labels)),*];

            fn code(&self) -> u64 {
                match self { #(Self::#variants => Self::#variants as u64),* }
            }
        }
    })
}
