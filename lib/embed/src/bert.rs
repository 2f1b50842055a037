//! BERT's encoder, run straight from mapped weights.
//!
//! The frameworks copy the weights as they load them, which alone takes most of a search's time.

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::matrix::{View, gelu, multiply, softmax};

#[derive(Deserialize)]
pub struct Config {
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    vocab_size: usize,
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
}

pub struct Bert<'a> {
    config: &'a Config,
    tensors: SafeTensors<'a>,
}

type Result<T> = std::result::Result<T, String>;

impl<'a> Bert<'a> {
    pub fn new(config: &'a Config, weights: &'a [u8]) -> Result<Bert<'a>> {
        Ok(Bert { config, tensors: SafeTensors::deserialize(weights).map_err(|cause| cause.to_string())? })
    }

    /// The mean of each text's last hidden states. The texts lie end to end, so none is padded.
    pub fn mean_states(&self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (width, inner) = (self.config.hidden_size, self.config.intermediate_size);
        let mut states = self.embeddings(texts)?;
        for layer in 0..self.config.num_hidden_layers {
            let name = |part| format!("encoder.layer.{layer}.{part}");
            let attended = self.attend(&name("attention.self"), &states, texts)?;
            let change = self.linear(&name("attention.output.dense"), &attended, width, width)?;
            self.add_and_normalize(&name("attention.output.LayerNorm"), &mut states, &change)?;
            let mut expanded = self.linear(&name("intermediate.dense"), &states, width, inner)?;
            gelu(&mut expanded);
            let change = self.linear(&name("output.dense"), &expanded, inner, width)?;
            self.add_and_normalize(&name("output.LayerNorm"), &mut states, &change)?;
        }
        let mut rows = states.chunks(width);
        let mean = |text: &Vec<u32>| {
            let mut mean = vec![0.0; width];
            for row in rows.by_ref().take(text.len()) {
                mean.iter_mut().zip(row).for_each(|(mean, x)| *mean += x / text.len() as f32);
            }
            mean
        };
        Ok(texts.iter().map(mean).collect())
    }

    fn embeddings(&self, texts: &[Vec<u32>]) -> Result<Vec<f32>> {
        let width = self.config.hidden_size;
        let table = |name, rows| self.tensor(&format!("embeddings.{name}_embeddings.weight"), rows * width);
        let words = table("word", self.config.vocab_size)?;
        let positions = table("position", self.config.max_position_embeddings)?;
        let first_type = &table("token_type", self.config.type_vocab_size)?[..width];
        let (mut states, mut places) = (Vec::new(), Vec::new());
        for (token, position) in texts.iter().flat_map(|text| text.iter().zip(positions.chunks(width))) {
            states
                .extend(words.chunks(width).nth(*token as usize).ok_or("its vocabulary is another model's")?);
            places.extend(position.iter().zip(first_type).map(|(a, b)| a + b));
        }
        self.add_and_normalize("embeddings.LayerNorm", &mut states, &places)?;
        Ok(states)
    }

    fn attend(&self, name: &str, states: &[f32], texts: &[Vec<u32>]) -> Result<Vec<f32>> {
        let (width, heads) = (self.config.hidden_size, self.config.num_attention_heads.get());
        let project = |part| self.linear(&format!("{name}.{part}"), states, width, width);
        let (queries, keys, values) = (project("query")?, project("key")?, project("value")?);
        let (size, mut attended, mut first_row) = (width / heads, vec![0.0; states.len()], 0);
        for rows in texts.iter().map(Vec::len) {
            for start in (0..heads).map(|head| first_row * width + head * size) {
                let [queries, keys, values] =
                    [&queries, &keys, &values].map(|all| View::new(&all[start..], rows, size, width));
                let mut weights = vec![0.0; rows * rows];
                multiply(queries, keys.transposed(), &mut weights, rows);
                weights.chunks_mut(rows).for_each(|row| softmax(row, (size as f32).sqrt().recip()));
                multiply(View::new(&weights, rows, rows, rows), values, &mut attended[start..], width);
            }
            first_row += rows;
        }
        Ok(attended)
    }

    fn linear(&self, name: &str, input: &[f32], from: usize, to: usize) -> Result<Vec<f32>> {
        let rows = input.len() / from;
        let weights = View::new(self.tensor(&format!("{name}.weight"), to * from)?, to, from, from);
        let mut output = self.tensor(&format!("{name}.bias"), to)?.repeat(rows);
        multiply(View::new(input, rows, from, from), weights.transposed(), &mut output, to);
        Ok(output)
    }

    fn add_and_normalize(&self, name: &str, states: &mut [f32], change: &[f32]) -> Result<()> {
        let width = self.config.hidden_size;
        let (scale, shift) =
            (self.tensor(&format!("{name}.weight"), width)?, self.tensor(&format!("{name}.bias"), width)?);
        states.iter_mut().zip(change).for_each(|(x, change)| *x += change);
        for row in states.chunks_mut(width) {
            let mean = row.iter().sum::<f32>() / width as f32;
            let variance = row.iter().map(|x| (x - mean) * (x - mean)).sum::<f32>() / width as f32;
            let spread = (variance + self.config.layer_norm_eps).sqrt().recip();
            for ((x, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
                *x = (*x - mean) * spread * scale + shift;
            }
        }
        Ok(())
    }

    fn tensor(&self, name: &str, length: usize) -> Result<&'a [f32]> {
        let tensor = self.tensors.tensor(name).ok().filter(|tensor| tensor.dtype() == Dtype::F32);
        let numbers = tensor.and_then(|tensor| bytemuck::try_cast_slice(tensor.data()).ok());
        numbers
            .filter(|numbers| length > 0 && numbers.len() == length)
            .ok_or_else(|| format!("it has no {name} of {length} 32-bit floats"))
    }
}
