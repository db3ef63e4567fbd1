fn main() {
    let n = std::hint::black_box(500);
    let roads: Vec<_> = (0..n * n).map(|pair| (pair % 7 % 3) as f64).collect();
    let mut routes = vec![0.0; n * n];
    routes::two_legs(n, &roads, &mut routes);
    println!("{} routes", routes.iter().sum::<f64>());
}
