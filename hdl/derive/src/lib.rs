//! The `hardware` attribute, and the `Bundle` and `Encoded` derives. Use them through
//! `heddle_hdl::prelude`.

mod hardware;
mod statements;
mod tokens;

use proc_macro::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Fields, ext::IdentExt, parse_macro_input, parse_quote};

/// Makes every `let` of a function, or of the functions in an `impl` block, name the hardware that
/// it holds, and carries the doc comments into the Verilog.
#[proc_macro_attribute]
pub fn hardware(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let expanded = match arguments.is_empty() {
        true => hardware::expand(item.clone()).ok_or("goes on a function or an `impl` block"),
        false => Err("takes no arguments"),
    };
    expanded.unwrap_or_else(|problem| {
        let message = format!("`#[hardware]` {problem}");
        TokenStream::from_iter([quote!(::core::compile_error!(#message);).into(), item])
    })
}

/// Makes a struct a bundle of signals, the first field lowest. It has named fields, or is a newtype.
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
    let fields = match &input.data {
        Data::Struct(it) if matches!(it.fields, Fields::Named(_)) || it.fields.len() == 1 => {
            &it.fields
        }
        _ => {
            let message = "a bundle must be a struct with named fields, or a newtype";
            return Err(Error::new_spanned(name, message));
        }
    };
    if input.generics.type_params().next().is_some() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: ::core::clone::Clone));
        for syn::Field { ty, .. } in fields {
            bounds.push(parse_quote!(#ty: ::heddle_hdl::Bundle));
        }
    }
    let fields = fields.iter().zip(fields.members()).map(|(field, member)| {
        let path = field.ident.as_ref().map_or(quote!(path), |name| {
            let (label, doc) = (name.unraw().to_string(), doc_comment(&field.attrs));
            quote!(&path.documented_field(#label, #doc))
        });
        quote!(#member: ::heddle_hdl::Bundle::map_leaves(&self.#member, #path, visit))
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

fn doc_comment(attributes: &[syn::Attribute]) -> String {
    let line = |attribute: &syn::Attribute| match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value() + "\n"),
        _ => None,
    };
    attributes.iter().filter(|it| it.path().is_ident("doc")).filter_map(line).collect()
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
