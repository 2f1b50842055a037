//! The arithmetic that the encoder needs.

/// A matrix inside a slice.
#[derive(Clone, Copy)]
pub struct View<'a> {
    numbers: &'a [f32],
    shape: [usize; 2],
    strides: [usize; 2],
}

impl<'a> View<'a> {
    pub fn new(numbers: &'a [f32], rows: usize, columns: usize, row_stride: usize) -> View<'a> {
        assert!(rows == 0 || (rows - 1) * row_stride + columns <= numbers.len());
        View { numbers, shape: [rows, columns], strides: [row_stride, 1] }
    }

    pub fn transposed(mut self) -> View<'a> {
        self.shape.reverse();
        self.strides.reverse();
        self
    }
}

/// Adds the product of `a` and `b` to the matrix in `sum`.
pub fn multiply(a: View, b: View, sum: &mut [f32], row_stride: usize) {
    let ([rows, inner], [b_rows, columns]) = (a.shape, b.shape);
    assert!(inner == b_rows && columns <= row_stride);
    View::new(sum, rows, columns, row_stride);
    let [[a_row, a_column], [b_row, b_column]] = [a, b].map(|view| view.strides.map(usize::cast_signed));
    // SAFETY: `View::new` has checked that each matrix lies inside its slice, and `sum` is borrowed alone.
    unsafe {
        #[rustfmt::skip]
        matrixmultiply::sgemm(
            rows, inner, columns,
            1.0, a.numbers.as_ptr(), a_row, a_column, b.numbers.as_ptr(), b_row, b_column,
            1.0, sum.as_mut_ptr(), row_stride.cast_signed(), 1,
        );
    }
}

pub fn softmax(row: &mut [f32], scale: f32) {
    let greatest = row.iter().copied().fold(f32::MIN, f32::max);
    row.iter_mut().for_each(|x| *x = ((*x - greatest) * scale).exp());
    let share = row.iter().sum::<f32>().recip();
    row.iter_mut().for_each(|x| *x *= share);
}

/// With the error function as in Abramowitz and Stegun 7.1.28, which the compiler can vectorise.
pub fn gelu(numbers: &mut [f32]) {
    const TERMS: [f32; 7] =
        [4.30638e-5, 2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2, 1.0];
    for x in numbers {
        let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let sum = TERMS.iter().fold(0.0, |sum, term| sum * z + term);
        let erf = 1.0 - (0..4).fold(sum, |power, _| power * power).recip();
        *x = 0.5 * (*x + x.abs() * erf);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gelu_matches_the_normal_distribution() {
        let mut numbers = [-300.0, -1.0, 0.0, 0.5, 2.0, 300.0];
        gelu(&mut numbers);
        for (found, exact) in numbers.iter().zip([0.0, -0.158655, 0.0, 0.345731, 1.9545, 300.0]) {
            assert!((found - exact).abs() < 1e-5, "{found} for {exact}");
        }
    }

    #[test]
    fn a_product_is_added_to_its_place() {
        let (a, mut sum) = (View::new(&[1.0, 2.0, 9.0, 3.0, 4.0], 2, 2, 3), [1.0; 4]);
        multiply(a, a.transposed(), &mut sum, 2);
        assert_eq!(sum, [6.0, 12.0, 12.0, 26.0]);
    }
}
